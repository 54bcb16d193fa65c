#include "footprint.hpp"

#include "apps.hpp"
#include "resources.hpp"

namespace berth::table {

std::string encode_payload(const Allocation& allocation, std::span<const Guard> guards) {
  std::string payload;
  Encoder encoder(payload);
  encoder.put(allocation.tags, allocation.resources, guards.size());
  for (const Guard& guard : guards) encoder.put(guard_key(guard));
  if (!allocation.expression.empty() || !allocation.selector.empty() || allocation.bootstrap ||
      allocation.guard || allocation.grant) {
    check_utf8("the expression", allocation.expression);
    check_utf8("the selector", allocation.selector);
    encoder.put(allocation.expression, allocation.selector, allocation.bootstrap, allocation.guard,
                allocation.grant);
  }
  return payload;
}

void decode_payload(std::string_view payload, Allocation& allocation) {
  Decoder decoder(payload);
  std::vector<std::string_view> guards;
  decoder.take(allocation.tags, allocation.resources, guards);
  if (decoder.done()) return;
  decoder.take(allocation.expression, allocation.selector, allocation.bootstrap, allocation.guard,
               allocation.grant);
}

StoredFootprint::StoredFootprint(const Snapshot& view, Ref<AllocationRecord> allocation)
    : payload_(payload_of(view, allocation)) {
  const auto app = view.get(allocation[&AllocationRecord::app]);
  app_ = key_of(view, app);
  app_tags_ = app_tags(view, app);
}

void apply_footprint(Transaction& transaction, const Footprint& footprint, Ref<NodeRecord> node,
                     int sign) {
  footprint.for_each_column(
      true, [&](std::string_view key) { column_index().prefetch_record(transaction, key); });
  const Location location = transaction.get(node[&NodeRecord::location]);
  ColumnUpdate columns(transaction, location, sign);
  std::size_t count = 0;
  footprint.for_each_column(sign > 0, [&](std::string_view key) {
    columns.include(key);
    ++count;
  });
  if (sign > 0) require_removable(transaction, count);
  footprint.for_each_resource([&](std::string_view name, std::int64_t amount) {
    add_free(transaction, name, location[node_scope], -sign * amount, sign);
  });
  columns.finish();
}

}  // namespace berth::table
