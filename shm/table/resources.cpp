#include "resources.hpp"

#include <berth/error.hpp>

#include <algorithm>
#include <limits>

#include "names.hpp"

namespace berth::table {
namespace {

void set_free(Transaction& transaction, Ref<ResourceRecord> resource, At<std::int64_t> free,
              Slot slot, std::int64_t amount) {
  const std::int64_t before = transaction.get(free);
  transaction.set(free, amount);
  const auto at_most = writable(transaction, resource[&ResourceRecord::most], slot / 64);
  const std::int64_t most = transaction.get(at_most);
  if (amount >= most) return transaction.set(at_most, amount);
  if (before != most) return;

  // Going round from this slot finds a peer that is as free, if there is one, in the same cache
  // line.
  const At<std::int64_t> first{free.offset - ((slot % 64) * sizeof(std::int64_t))};
  for (Slot other = 1; other < 64 && amount < most; ++other) {
    amount = std::max(amount, transaction.get(first + ((slot ^ other) % 64)));
  }
  transaction.set(at_most, amount);
}

At<std::int64_t> free_of(Transaction& transaction, Ref<ResourceRecord> resource, Slot slot) {
  return writable(transaction, resource[&ResourceRecord::free], slot);
}

}  // namespace

void check_resources(const Resources& resources) {
  check_limit("resources", resources.size(), limits::resources);
  for (const auto& [name, amount] : resources) check_name("a resource's name", name);
}

void add_free(Transaction& transaction, std::string_view resource, Slot slot, std::int64_t delta,
              int users) {
  const store::Key key(resource);
  auto record = resource_index().find(transaction, key);
  if (!record) record = resource_index().insert(transaction, key);
  if (transaction.add(record[&ResourceRecord::users], users) == 0) {
    clear(transaction, record[&ResourceRecord::free]);
    clear(transaction, record[&ResourceRecord::most]);
    return resource_index().erase(transaction, record);
  }
  const auto free = free_of(transaction, record, slot);
  std::int64_t amount = 0;
  if (__builtin_add_overflow(transaction.get(free), delta, &amount)) {
    throw Error(ErrorCode::invalid_argument,
                "the node's use of " + quote(resource) + " would pass int64 thousandths");
  }
  set_free(transaction, record, free, slot, amount);
}

void move_free(Transaction& transaction, std::string_view resource, Slot from, Slot to) {
  const auto record = resource_index().find(transaction, resource);
  if (!record) store::throw_damaged("a resource is missing");
  const auto source = free_of(transaction, record, from);
  set_free(transaction, record, free_of(transaction, record, to), to, transaction.get(source));
  set_free(transaction, record, source, from, 0);
}

std::int64_t free_at(const Snapshot& view, std::string_view resource, Slot slot) {
  const auto record = resource_index().find(view, resource);
  return record ? element(view, record[&ResourceRecord::free], slot) : 0;
}

}  // namespace berth::table
