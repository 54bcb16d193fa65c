#pragma once

#include "table/index/classes.hpp"
#include "table/layout.hpp"

namespace berth::table {

// Policy stamps tell a prepared request that it may need merging again, without a change for one
// application or one tag disturbing the rest.
//
// A subject is the hash of what a request looks up: its application, a shelf of constraints, a
// shelf of guards. Two subjects that share a stamp cost only a needless look.

using PolicySubject = std::uint32_t;

// This subject stands for levels, partitions and queue rules, which concern every request.
inline constexpr PolicySubject every_request = 0;

inline PolicySubject policy_subject(store::Key key) {
  return key.hash;
}

// The epoch changes whenever any policy stamp does.
inline std::uint64_t policy_epoch(const Snapshot& view) {
  return view.get(root[&Root::policy_epoch]);
}

inline At<std::uint64_t> stamp_of_policy(PolicySubject subject) {
  return policy_stamps[subject % std::tuple_size_v<PolicyStamps>];
}

// While requests are outstanding, writers note in a ring what they change, so that a scheduler
// tries again only the blocked requests that a change could have freed. Terms and requests go by
// their hashes: two that share one cost only a needless search.
//
// The low two bits of a signal give its kind.
inline constexpr Signal node_changed = 0;

constexpr Signal release_on(Slot slot) {
  return (slot << 2) | 1;
}

constexpr std::optional<Slot> slot_released(Signal signal) {
  return (signal & 3) == 1 ? std::optional(signal >> 2) : std::nullopt;
}

// The third bit tells this signal from node_changed.
constexpr Signal change_of_policy(PolicySubject subject) {
  return (subject << 3) | 4;
}

// The subject is the hash of a term, or term_in_app().
constexpr Signal fall_of(std::uint32_t subject) {
  return (subject << 2) | 2;
}

constexpr Signal rise_of(std::uint32_t subject) {
  return (subject << 2) | 3;
}

constexpr std::uint32_t term_in_app(std::uint32_t term, std::uint32_t app_term) {
  return term + (app_term * 0x9e37'79b1U);
}

inline Signal grant_of(store::Key request) {
  return rise_of(request.hash);
}

constexpr bool comes_with_a_grant(Signal signal) {
  return (signal & 3) == 3;
}

// Calls `visit` with each subject that rises when the class gains a member.
template <class Visit>
void for_each_signal_subject(const Snapshot& view, Ref<ClassRecord> of, const Visit& visit) {
  constexpr std::size_t app_link = 1;
  std::size_t link_number = 0;
  std::uint32_t app_term = 0;
  for_each_term(view, of, [&](TermLink link) {
    const std::uint32_t term = hash_of(view, link.term);
    visit(term);
    if (link_number == app_link) app_term = term;
    if (link_number++ > app_link) visit(term_in_app(term, app_term));
  });
}

// No signal is sent while no request is outstanding.
inline void send_signal(Transaction& transaction, Signal signal) {
  if (!newest_requests().first(transaction)) return;
  const std::uint64_t number = transaction.add(busy[&Busy::signals], 1) - 1;
  transaction.set(signal_ring[number % remembered_signals], signal);
}

inline void note_policy_change(Transaction& transaction, PolicySubject subject) {
  const std::uint64_t stamp = transaction.unique_number();
  transaction.set(root[&Root::policy_epoch], stamp);
  transaction.set(stamp_of_policy(subject), stamp);
  send_signal(transaction, change_of_policy(subject));
}

inline std::uint64_t signals_sent(const Snapshot& view) {
  return view.get(busy[&Busy::signals]);
}

// Calls `visit` with each signal after the first `heard`. Returns false, without a call, if the
// ring no longer has them all.
template <class Visit>
[[nodiscard]] bool for_each_signal(const Snapshot& view, std::uint64_t heard, const Visit& visit) {
  const std::uint64_t sent = signals_sent(view);
  if (sent - heard > remembered_signals) return false;
  for (; heard < sent; ++heard) visit(view.get(signal_ring[heard % remembered_signals]));
  return true;
}

}  // namespace berth::table
