#include "policy_stamps.hpp"

#include "signals.hpp"

namespace berth::table {

void note_policy_change(Transaction& transaction, PolicySubject subject) {
  const std::uint64_t stamp = transaction.unique_number();
  transaction.set(root[&Root::policy_epoch], stamp);
  transaction.set(stamp_of_policy(subject), stamp);
  send_signal(transaction, change_of_policy(subject));
}

}  // namespace berth::table
