#pragma once

// Some containers that have their nodes, and the table with some tenants gone: do the containers
// pass, and would they still if this or that tenant came back?
//
// Most tenants only take up room, which is arithmetic. Those that a rule counts, or that hold
// devices or quota which the containers need, really leave and come back, on a draft.

#include <cstdint>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "place/gang.hpp"
#include "place/trial.hpp"
#include "query/counted.hpp"
#include "tenancy.hpp"

namespace berth::engine {

// Puts the step's container on the trial, as a commit would on the table. Returns its devices.
inline DeviceIndexes add_step(Trial& trial, const Want& want, const Step& step) {
  const auto devices = table::keep_devices(trial, want.query->request().resources, step.slot,
                                           step.devices, table::Keep::if_they_have_room);
  const auto of = open_class(trial, want.query->description());
  return held_devices(trial, trial.add_container(of, step.slot, devices));
}

// For one snapshot.
class Clearing {
 public:
  // The queries are refreshed, on `view`. `draft` is working memory.
  Clearing(Evaluator& evaluator, const Snapshot& view, const Tenancy& tenancy, store::Draft& draft,
           std::span<const Want> wants);

  // Starts again, with nobody gone. With `only_room`, all else is known to hold whoever goes.
  void set_steps(std::span<const Step> steps, bool only_room);
  // Likewise, with these gone.
  void take_off(std::span<const Tenant> tenants);

  [[nodiscard]] bool has_draft() const { return trial_.has_value(); }
  [[nodiscard]] bool has_room() const { return short_ == 0; }
  bool passes() { return has_room() && rules_hold(); }
  // How much of what the tenant's node lacks it holds: up to 1 for each resource.
  [[nodiscard]] double weight(const Tenant& tenant) const;

  // Puts them back, and asks `accept()`. If it says no, they are gone again.
  template <class Accept>
  bool put_back_if(std::span<const Tenant> tenants, const Accept& accept) {
    for (const Tenant& tenant : tenants) add_room(tenant, -1);
    const auto mark = trial_ ? trial_->mark() : 0;
    const auto verdict = verdict_;
    if (has_room()) {
      for (const Tenant& tenant : tenants) rejoin(tenant);
      if (accept()) return true;
    }
    for (const Tenant& tenant : tenants) add_room(tenant, 1);
    if (trial_ && trial_->mark() != mark) trial_->undo_to(mark);
    verdict_ = verdict;
    return false;
  }

  // Whether a container may fail for want of tenants, as well as for too many.
  [[nodiscard]] bool needs_company() const { return needs_company_; }
  // Whether no tenant's coming back can help: it can to an `in`, and to a spread's emptiest domain.
  [[nodiscard]] bool is_monotone() const { return !gains_from_a_rise_; }
  // Whether some term that needs company counts the tenant.
  bool is_company(const Tenant& tenant);
  // Whether its going could change a count on another node.
  bool is_seen_afar(const Tenant& tenant);
  // For a lone container: whether a term that has too few on its node just now would count it.
  bool is_missed(const Tenant& tenant);

 private:
  // Of a resource that does not come in devices there.
  struct Shortage {
    Slot slot;
    ResourceRef resource;
    Wide at_first;  // thousandths that are missing
    Wide now;
  };

  struct Counter {
    const Probe* probe;
    Counted counted;
  };

  [[nodiscard]] std::span<const Shortage> shortages_on(Slot slot) const;
  void add_room(const Tenant& tenant, int sign);
  std::vector<Counter>& counters();
  bool is_on_draft(const Tenant& tenant);
  void rejoin(const Tenant& tenant);
  bool rules_hold();
  bool step_passes(const Snapshot& view, const Step& step);

  Evaluator& evaluator_;
  const Snapshot& view_;
  const Tenancy& tenancy_;
  store::Draft& draft_;
  std::span<const Want> wants_;
  const QuotaCheck quotas_;
  bool needs_company_ = false;
  bool gains_from_a_rise_ = false;
  std::vector<std::vector<std::pair<ResourceRef, std::int64_t>>> needs_;  // by member
  std::vector<ResourceRef> device_resources_;                             // among those
  std::optional<std::vector<Counter>> counters_;
  std::unordered_map<std::uint32_t, bool> on_draft_;  // by a class's Ref::word

  std::span<const Step> steps_;
  bool only_room_ = false;
  std::vector<Shortage> shortages_;  // in order of slot
  std::size_t short_ = 0;            // how many of them are above zero now
  std::optional<Trial> trial_;
  std::optional<bool> verdict_;  // of the rules, on the trial as it is
  Binding binding_;
};

}  // namespace berth::engine
