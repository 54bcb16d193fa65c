#pragma once

// Finds the volumes, or the capacities, that a node can reach, without a look at the others. Each
// is filed under a label that its nodes must have: a local volume under its host's name.

#include <tuple>

#include "kube/model/storage.hpp"

namespace berth::kube {

template <class Object>
class TopologyIndex {
 public:
  // The object must not move or change while it is listed.
  void set_listed(const Object& object, bool is_listed) {
    for (const Requirements& term : object.nodes) {
      const Requirement& filed_by = narrowest(term);
      auto& by_value = classes_[object.offers.storage_class.value_or("")][filed_by.key];
      for (const std::string& value : filed_by.values)
        by_value.set_listed(value, {object.offers.size, object.key, &object}, is_listed);
    }
  }

  // Returns the smallest one of the class and size that the node reaches and that `suits`, or null.
  const Object* smallest(const VolumeTraits& wants, const ContainerLabels& node,
                         const auto& suits) const {
    const Entry* best = nullptr;
    const auto will_do = [&](const Entry& each) {
      return suits(*get<2>(each)) && reaches(get<2>(each)->nodes, node);
    };
    const std::string storage_class = wants.storage_class.value_or("");
    for (const auto& [key, by_value] : at_or_empty(classes_, storage_class)) {
      const auto& shelf = by_value[at_or_empty(node, key)];
      const auto found =
          std::find_if(shelf.lower_bound({wants.size, "", nullptr}), shelf.end(), will_do);
      if (found != shelf.end() && (best == nullptr || *found < *best)) best = &*found;
    }
    return best == nullptr ? nullptr : get<2>(*best);
  }

 private:
  using Entry = std::tuple<Quantity, std::string_view, const Object*>;

  // A term that demands no label's value is filed under the empty key, which every node looks at.
  static const Requirement& narrowest(const Requirements& term) {
    static const Requirement anywhere{.values = {""}};
    const Requirement* chosen = &anywhere;
    for (const Requirement& each : term) {
      const bool is_wide = each.key.ends_with("zone") || each.key.ends_with("region");
      if (each.test == Requirement::Test::in && (chosen == &anywhere || !is_wide)) chosen = &each;
    }
    return *chosen;
  }

  // The keys are a class, a label's key, and its value.
  std::map<std::string, std::map<std::string, Index<Entry>>> classes_;
};

}  // namespace berth::kube
