#include "signals.hpp"

namespace berth::table {

void note_policy_change(Transaction& transaction, PolicySubject subject) {
  const std::uint64_t stamp = transaction.unique_number();
  transaction.set(root[&Root::policy_epoch], stamp);
  transaction.set(stamp_of_policy(subject), stamp);
  send_signal(transaction, change_of_policy(subject));
}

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

void signal_member(Transaction& transaction, Ref<ClassRecord> of, Slot slot, int sign) {
  if (!has_listeners(transaction)) return;
  for_each_signal_subject(transaction, of, [&](std::uint32_t subject) {
    send_signal(transaction, sign > 0 ? rise_of(subject) : fall_of(subject));
  });
  if (sign < 0) send_signal(transaction, release_on(slot));
}

}  // namespace berth::table
