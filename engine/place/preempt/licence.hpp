#pragma once

// Whom a placement may evict, budgets apart.

#include <berth/request.hpp>

#include <algorithm>
#include <cstdint>
#include <limits>
#include <span>
#include <unordered_set>

#include "place/gang.hpp"
#include "tenancy.hpp"

namespace berth::engine {

// For one snapshot.
class Licence {
 public:
  Licence(const Snapshot& view, std::span<const Want> wants, const PlaceOptions& options) {
    if (options.preempt) below_ = Tenancy::highest;
    for (const Want& want : wants) {
      if (want.count > 0) below_ = std::min(below_, want.query->request().precedence);
    }
    for (const auto& id : options.may_evict) {
      const auto container = table::allocation_index().find(view, id);
      if (!container) continue;
      listed_.insert(container.word);
      listed_slots_.insert(slot_of(view, view.get(container).node));
    }
  }

  // Every precedence below this one may go.
  [[nodiscard]] std::int32_t below() const { return below_; }
  [[nodiscard]] bool has_list() const { return !listed_.empty(); }
  [[nodiscard]] bool lists_some_on(Slot slot) const {
    return has_list() && listed_slots_.contains(slot);
  }
  [[nodiscard]] bool covers(const Tenant& tenant) const {
    return tenant.precedence < below_ || (has_list() && listed_.contains(tenant.container.word));
  }

 private:
  std::int32_t below_ = std::numeric_limits<std::int32_t>::min();
  std::unordered_set<std::uint32_t> listed_;  // by Ref::word
  std::unordered_set<Slot> listed_slots_;
};

}  // namespace berth::engine
