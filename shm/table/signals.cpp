#include "signals.hpp"

#include "slots.hpp"

namespace berth::table {
namespace {

bool has_listeners(const Transaction& transaction) {
  return static_cast<bool>(newest_requests().first(transaction));
}

}  // namespace

void send_signal(Transaction& transaction, Signal signal) {
  if (!has_listeners(transaction)) return;
  const std::uint64_t number = transaction.add(busy[&Busy::signals], 1) - 1;
  transaction.set(signal_ring[number % remembered_signals], signal);
}

void signal_footprint(Transaction& transaction, const Footprint& footprint, Ref<NodeRecord> node,
                      int sign) {
  if (!has_listeners(transaction)) return;
  footprint.for_each_column(true, [&](std::string_view key) {
    send_signal(transaction, sign > 0 ? rise_of(key) : fall_of(key));
  });
  if (sign > 0) return;
  send_signal(transaction, release_on(slot_of(transaction, node)));
}

}  // namespace berth::table
