#pragma once

// Keeps count of what each namespace's pods use of its ResourceQuotas, as the API server does.

#include <map>
#include <set>
#include <span>
#include <string>

#include "replica.hpp"

namespace berth::kube {

class ResourceQuotas {
 public:
  // A quota that is read again takes the new limits, and keeps what is used.
  void read(const JsonValue& object);
  // Adds up the saved pods, for each amount that no status has given.
  void count_unreported(std::span<const Replica> saved);

  // Each returns why the API server would not create the pod, or nothing if it would. Some
  // container lacks each of `unset`, such as "limits.cpu".
  [[nodiscard]] std::string refusal_of_unset(const Pod& pod,
                                             const std::set<std::string>& unset) const;
  [[nodiscard]] std::string refusal(const Pod& pod) const;
  // Says whether a quota of the namespace limits something whose name has one of these endings.
  [[nodiscard]] bool limit_any(const std::string& space, const std::set<std::string>& ends) const;

  void charge(const Pod& pod) { add(pod, 1); }
  void refund(const Pod& pod) { add(pod, -1); }

 private:
  struct Quota {
    Requirements scopes;
    Resources hard;
    Resources used;
  };
  using ByName = std::map<std::string, Quota>;

  void add(const Pod& pod, int sign);
  [[nodiscard]] const ByName& of(const std::string& space) const;

  std::map<std::string, ByName> by_namespace_;
};

}  // namespace berth::kube
