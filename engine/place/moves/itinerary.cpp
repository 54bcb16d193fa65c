#include "itinerary.hpp"

#include <berth/error.hpp>
#include <berth/progress.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <tuple>
#include <unordered_map>

#include "place/roles/incumbents.hpp"
#include "query/budget_check.hpp"
#include "query/explain.hpp"
#include "table/allocations.hpp"
#include "table/apps.hpp"
#include "table/topology.hpp"

namespace berth::engine {

Reason plain_reason(const Snapshot& view, std::string constraint, std::string detail) {
  return {.level = ConstraintLevel::global,
          .constraint = std::move(constraint),
          .rejected = table::node_index().size(view),
          .on_node = Observation{.detail = std::move(detail)}};
}

std::vector<Resident> Itinerary::enrol(
    std::span<const store::Ref<table::AllocationRecord>> containers) {
  BudgetCheck budgets(trial_);
  std::unordered_map<std::uint32_t, std::size_t> known;  // by a class's Ref::word
  std::vector<Resident> residents;
  residents.reserve(containers.size());
  for (const auto container : containers) {
    const table::AllocationRecord record = trial_.get(container);
    const auto of = record.membership.of;
    const auto [entry, fresh] = known.try_emplace(of.word, breeds_.size());
    if (fresh) {
      Breed& breed = *breeds_.emplace_back(std::make_shared<Breed>());
      const auto guard_keys = read_class(trial_, of, breed.pattern);
      breed.description = {breed.pattern, guard_keys};
      if (const auto* budget = budgets.forbidding(of)) {
        breed.bar = budget->reason();
        breed.bar->rejected = table::node_index().size(trial_);
      }
    }
    const Slot slot = slot_of(trial_, record.node);
    residents.push_back({container, entry->second, slot, slot});
  }
  return residents;
}

Query& Itinerary::query_of(const Resident& resident) {
  Breed& breed = *breeds_[resident.breed];
  if (!breed.query) {
    Request request = table::request_of(breed.pattern);
    if (packs_) {
      request.strategy = Strategy::least_waste;
      request.score.clear();
      std::erase_if(request.spread, [](const Spread& each) { return each.soft; });
    }
    breed.query.emplace(std::move(request), evaluator_.cache());
  }
  breed.query->refresh(trial_);
  return *breed.query;
}

// Queue rules that came after it may refuse its application, or its partition.
const std::optional<Reason>& Itinerary::bar(const Resident& resident) {
  Breed& breed = *breeds_[resident.breed];
  if (breed.bar || breed.query) return breed.bar;
  try {
    table::check_admitted(trial_, breed.pattern.app);
    query_of(resident);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::bad_table) throw;
    breed.bar = plain_reason(trial_, "queue rules", error.what());
  }
  return breed.bar;
}

std::optional<Reason> Itinerary::pin(const Resident& resident) {
  if (const auto& reason = bar(resident)) return reason;
  const auto grant = read_payload(trial_, resident.container).grant;
  if (grant && grant->locality != Locality::off_switch) {
    return plain_reason(trial_, "locality",
                        "it was granted for a host or a rack: ask for it again");
  }
  const Allocation& common = pattern(resident.breed);
  if (roles::is_instance(key_of(trial_, resident.container), common.app, common.tags)) {
    return plain_reason(trial_, "role group", "it is a role's instance: name a node for it");
  }
  return std::nullopt;
}

void Itinerary::sort_by_difficulty(std::vector<Resident*>& residents) {
  std::unordered_map<std::size_t, std::size_t> choices;  // by breed
  Binding binding;
  Bitmap passing;
  for (const Resident* resident : residents) {
    const auto [entry, fresh] = choices.try_emplace(resident->breed);
    if (!fresh || bar(*resident)) continue;
    evaluator_.bind(binding, trial_, query_of(*resident).plan());
    evaluator_.scan(binding, passing);
    entry->second = count_bits(passing);
  }
  std::ranges::stable_sort(residents, [&](const Resident* left, const Resident* right) {
    const Allocation& first = pattern(left->breed);
    const Allocation& second = pattern(right->breed);
    return std::tie(second.precedence, choices.at(left->breed), second.resources) <
           std::tie(first.precedence, choices.at(right->breed), first.resources);
  });
}

bool Itinerary::move(Resident& resident, Confines confines) {
  Progress::report("planning moves", moves());
  const Query& query = query_of(resident);
  const auto before = trial_.mark();
  Arrival arrival = arrival_of(trial_, resident.container, *breeds_[resident.breed]);
  const auto home = home_of(trial_, resident.container);
  release_allocation(trial_, resident.container);
  std::optional<Region> at_home;
  if (home) {
    confines.region =
        &at_home.emplace(trial_, home->scope, std::span(&home->domain, 1), confines.region);
  }
  const auto slot = chooser_.best(trial_, query, query.plan(), confines);
  if (!slot || *slot == resident.origin) {
    trial_.undo_to(before);
    return false;
  }
  arrival.slot = *slot;
  arrival.node = table::name_at(trial_, table::node_scope, *slot);
  arrival.devices = chooser_.best_devices(trial_, query, *slot);
  add_arrival(trial_, arrival);
  plan_.hops.push_back({.from = table::name_at(trial_, table::node_scope, resident.origin),
                        .breed = breeds_[resident.breed],
                        .arrival = std::move(arrival)});
  resident.slot = *slot;
  moved_.push_back(&resident);
  return true;
}

void Itinerary::undo_to(Mark mark) {
  trial_.undo_to(mark.draft);
  for (; moved_.size() > mark.hops; moved_.pop_back()) {
    moved_.back()->slot = moved_.back()->origin;
    plan_.hops.pop_back();
  }
}

Explanation Itinerary::explain(const Resident& resident, std::string_view node) {
  const Query& query = query_of(resident);
  const auto before = trial_.mark();
  const std::string within = read_payload(trial_, resident.container).within;
  const auto home = home_of(trial_, resident.container);
  release_allocation(trial_, resident.container);
  Explanation explanation = engine::explain(evaluator_, trial_, query, node);
  if (home) {
    const std::string domain = table::name_at(trial_, home->scope, home->domain);
    Reason& reason = explanation.reasons.emplace_back(
        plain_reason(trial_, fmt::format("within {} {}", within, domain),
                     fmt::format("its gang was placed in one {}, which it cannot leave", within)));
    reason.rejected -= Region(trial_, home->scope, {&home->domain, 1}, nullptr).slots().size();
  }
  trial_.undo_to(before);
  return explanation;
}

void Itinerary::give_up_on(const Resident& resident) {
  if (auto reason = pin(resident)) return give_up_on(resident, {std::move(*reason)});
  std::vector<Reason> reasons = explain(resident).reasons;
  std::erase_if(reasons, [](const Reason& reason) { return reason.rejected == 0; });
  give_up_on(resident, std::move(reasons));
}

void Itinerary::give_up_on(const Resident& resident, std::vector<Reason> reasons) {
  plan_.stuck.push_back({.id = key_of(trial_, resident.container), .reasons = std::move(reasons)});
}

MovePlan Itinerary::take_plan() {
  std::ranges::sort(plan_.stuck, {}, &Stuck::id);
  return std::move(plan_);
}

}  // namespace berth::engine
