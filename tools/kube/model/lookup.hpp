#pragma once

// These look things up by key.

#include <ranges>
#include <set>
#include <string>
#include <unordered_map>

namespace berth::kube {

// Returns null if the map has no such key.
auto* find_in(auto& map, const auto& key) {
  const auto found = map.find(key);
  return found == map.end() ? nullptr : &found->second;
}

template <class Map>
const auto& at_or_empty(const Map& map, const auto& key) {
  static const typename Map::mapped_type empty{};
  const auto* found = find_in(map, key);
  return found == nullptr ? empty : *found;
}

// Returns the entries of a map whose keys start so.
auto with_prefix(auto& map, const std::string& prefix) {
  return std::ranges::subrange(map.lower_bound(prefix), map.lower_bound(prefix + '\xff'));
}

// An index keeps sorted members under each key. A member that is listed twice is there twice.
template <class Member>
class Index {
 public:
  void set_listed(const std::string& key, const Member& member, bool is_listed) {
    std::multiset<Member>& members = by_key_[key];
    is_listed ? void(members.insert(member)) : void(members.extract(member));
    if (members.empty()) by_key_.erase(key);
  }
  const std::multiset<Member>& operator[](const std::string& key) const {
    return at_or_empty(by_key_, key);
  }

 private:
  std::unordered_map<std::string, std::multiset<Member>> by_key_;
};

}  // namespace berth::kube
