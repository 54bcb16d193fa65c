#pragma once

// How a prepared request learns that it may need merging again, without a change for one
// application or one tag disturbing the rest.
//
// A subject is the hash of what a request looks up: its application, a shelf of constraints, a
// shelf of guards. Two subjects that share a stamp cost only a needless look.

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "layout.hpp"

namespace berth::table {

using PolicySubject = std::uint32_t;

// Levels, partitions and queue rules, which concern every request.
inline constexpr PolicySubject every_request = 0;

inline PolicySubject policy_subject(store::Key key) {
  return key.hash;
}

void note_policy_change(Transaction& transaction, PolicySubject subject);

// Changes with every stamp.
inline std::uint64_t policy_epoch(const Snapshot& view) {
  return view.get(root[&Root::policy_epoch]);
}

inline At<std::uint64_t> stamp_of_policy(PolicySubject subject) {
  return policy_stamps[subject % std::tuple_size_v<PolicyStamps>];
}

// A constraint or a guard may stand on any of several shelves. On the emptiest, what many of them
// share does not make a request walk them all.
template <class Shelf>
std::string emptiest_shelf(const Snapshot& view, HashIndex<Shelf> shelves,
                           std::vector<std::string> keys) {
  return std::move(*std::ranges::min_element(keys, {}, [&](const std::string& key) {
    const auto shelf = shelves.find(view, key);
    return shelf ? view.get(shelf[&Shelf::size]) : 0;
  }));
}

}  // namespace berth::table
