#include "resources.hpp"

#include "names.hpp"
#include "topology.hpp"

namespace berth::table {
namespace {

void include(FreeSummary& summary, std::size_t place, std::int64_t amount) {
  if (amount <= 0) return;
  summary.least = summary.least == 0 ? amount : std::min(summary.least, amount);
  summary.most = std::max(summary.most, amount);
  summary.slots |= store::Word{1} << place;
}

// Looks only in the slot's own cache line. On a cluster of equal nodes that is usually enough.
bool has_neighbour_with(const Snapshot& view, At<std::int64_t> first, Slot place,
                        std::int64_t amount) {
  for (Slot other = 1; other < store::cache_line_bytes / sizeof amount; ++other) {
    if (view.get(first + (place ^ other)) == amount) return true;
  }
  return false;
}

void set_free(Transaction& transaction, Ref<ResourceRecord> resource, At<std::int64_t> free,
              Slot slot, std::int64_t amount) {
  const std::int64_t before = transaction.get(free);
  transaction.set(free, amount);
  const auto stored = writable(transaction, resource[&ResourceRecord::summaries],
                               slot / tile_slots)[slot % tile_slots / 64];
  FreeSummary summary = transaction.get(stored);
  const Slot place = slot % 64;
  const At<std::int64_t> first{free.offset - (place * sizeof amount)};
  const bool left_an_extreme = (before == summary.most && amount < before) ||
                               (before == summary.least && (amount > before || amount <= 0));
  if (before > 0 && left_an_extreme && !has_neighbour_with(transaction, first, place, before)) {
    summary = summarise(transaction.get(At<std::array<std::int64_t, 64>>{first.offset}));
  } else {
    summary.slots &= ~(store::Word{1} << place);
    include(summary, place, amount);
  }
  transaction.set(stored, summary);
}

[[noreturn]] void refuse_overflow(const Snapshot& view, Ref<ResourceRecord> resource) {
  refuse("the node's use of " + quote(key_of(view, resource)) + " would pass int64 thousandths");
}

At<std::int64_t> free_of(Transaction& transaction, Ref<ResourceRecord> resource, Slot slot) {
  return writable(transaction, resource[&ResourceRecord::free], slot);
}

template <class T>
void move_element(Transaction& transaction, At<PagedArray<T>> array, Slot from, Slot to) {
  if (!transaction.get(array).chunk_of(transaction, from)) return;
  set_element(transaction, array, to, element(transaction, array, from));
  set_element(transaction, array, from, {});
}

// Returns whether `visit` is true of any of the resource's arrays.
template <class Visit>
bool any_array(Ref<ResourceRecord> resource, const Visit& visit) {
  return visit(resource[&ResourceRecord::free]) || visit(resource[&ResourceRecord::summaries]) ||
         visit(resource[&ResourceRecord::scattered]) ||
         visit(resource[&ResourceRecord::capacity]) ||
         visit(resource[&ResourceRecord::narrow_capacity]) ||
         visit(resource[&ResourceRecord::devices]);
}

}  // namespace

FreeSummary summarise(std::span<const std::int64_t, 64> amounts) {
  FreeSummary summary;
  for (std::size_t place = 0; place < amounts.size(); ++place)
    include(summary, place, amounts[place]);
  return summary;
}

void check_resources(const Resources& resources) {
  check_limit("resources", resources.size(), limits::resources);
  for (const auto& [name, amount] : resources) check_name("a resource's name", name);
}

Ref<ResourceRecord> use_resource(Transaction& transaction, std::string_view name) {
  const auto resource = resource_index().find_or_insert(transaction, name);
  transaction.add(resource[&ResourceRecord::users], 1);
  return resource;
}

void stop_using(Transaction& transaction, Ref<ResourceRecord> resource) {
  if (transaction.add(resource[&ResourceRecord::users], -1) != 0) return;
  // A small journal may lack the room to free it all. The rest is all zeros, and waits for a user.
  do {
    if (transaction.is_half_full()) return;
  } while (any_array(resource, [&](auto array) { return shed_chunk(transaction, array); }));
  any_array(resource, [&](auto array) {
    clear(transaction, array);
    return false;
  });
  resource_index().erase(transaction, resource);
}

void add_free(Transaction& transaction, Ref<ResourceRecord> resource, Slot slot,
              std::int64_t thousandths) {
  const auto free = free_of(transaction, resource, slot);
  std::int64_t amount = 0;
  if (__builtin_add_overflow(transaction.get(free), thousandths, &amount)) {
    refuse_overflow(transaction, resource);
  }
  set_free(transaction, resource, free, slot, amount);
}

void set_capacity(Transaction& transaction, Ref<ResourceRecord> resource, Slot slot,
                  std::int64_t thousandths) {
  const auto capacity = writable(transaction, resource[&ResourceRecord::capacity], slot);
  add_free(transaction, resource, slot, thousandths - transaction.get(capacity));
  transaction.set(capacity, thousandths);
  set_element(transaction, resource[&ResourceRecord::narrow_capacity], slot,
              std::bit_cast<std::uint32_t>(narrow(thousandths)));
}

void set_largest_piece(Transaction& transaction, Ref<ResourceRecord> resource, Slot slot,
                       std::int64_t thousandths) {
  const std::int64_t more =
      thousandths - element(transaction, resource[&ResourceRecord::free], slot);
  const auto scattered = writable(transaction, resource[&ResourceRecord::scattered], slot);
  std::int64_t rest = 0;
  if (__builtin_sub_overflow(transaction.get(scattered), more, &rest))
    refuse_overflow(transaction, resource);
  transaction.set(scattered, rest);
  add_free(transaction, resource, slot, more);
}

void move_resource(Transaction& transaction, std::string_view resource, Slot from, Slot to) {
  const auto record = resource_index().find(transaction, resource);
  if (!record) store::throw_damaged("a resource is missing");
  const auto source = free_of(transaction, record, from);
  set_free(transaction, record, free_of(transaction, record, to), to, transaction.get(source));
  set_free(transaction, record, source, from, 0);
  move_element(transaction, record[&ResourceRecord::scattered], from, to);
  move_element(transaction, record[&ResourceRecord::capacity], from, to);
  move_element(transaction, record[&ResourceRecord::narrow_capacity], from, to);
  move_element(transaction, record[&ResourceRecord::devices], from, to);
}

std::int64_t total_free(const Snapshot& view, Ref<ResourceRecord> resource, Slot slot) {
  return element(view, resource[&ResourceRecord::free], slot) +
         element(view, resource[&ResourceRecord::scattered], slot);
}

}  // namespace berth::table
