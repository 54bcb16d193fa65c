#include "victim_filter.hpp"

namespace berth::engine {

VictimFilter::VictimFilter(const Snapshot& view, NodeOccupancy& occupancy,
                           std::span<const Member> members, const PlaceOptions& options,
                           VictimRule* rule)
    : view_(view),
      occupancy_(occupancy),
      rule_(rule),
      has_jobs_(table::job_index().size(view) != 0) {
  if (rule != nullptr && rule->ignores_precedence()) {
    below_ = INT64_MAX;
    return;
  }
  if (options.preempt) below_ = precedence_of(members);
  for (const auto& id : options.may_evict) {
    const auto container = table::allocation_index().find(view, id);
    if (!container) continue;
    listed_.insert(container.word);
    listed_slots_.insert(slot_of(view, view.get(container).node));
  }
}

const VictimFilter::RunningJob* VictimFilter::job_of_core(const Candidate& candidate) const {
  const table::TenureRecord own = tenure(candidate);
  if (!own.job || own.is_spare != 0) return nullptr;
  const auto [known, fresh] = jobs_.try_emplace(own.job.word);
  RunningJob& job = known->second;
  if (!fresh) return &job;
  for (const auto container : containers_of(view_, own.job)) {
    job.containers.push_back(occupancy_.candidate_of(view_, container));
    job.is_covered = job.is_covered && covers_alone(job.containers.back());
  }
  return &job;
}

Unit VictimFilter::with_its_job(const Candidate& candidate) const {
  const RunningJob* job = has_jobs_ ? job_of_core(candidate) : nullptr;
  return job != nullptr ? Unit(job->containers) : Unit(&candidate, 1);
}

void VictimFilter::complete_jobs(std::vector<Candidate>& candidates) const {
  if (!has_jobs_) return;
  std::vector<Candidate> complete;
  std::unordered_set<std::uint32_t> seen;
  std::unordered_set<const Candidate*> units;
  for (const Candidate& candidate : candidates) {
    const Unit unit = with_its_job(candidate);
    if (!units.insert(unit.data()).second) continue;
    std::ranges::copy_if(unit, std::back_inserter(complete), [&](const Candidate& each) {
      return seen.insert(each.container.word).second;
    });
  }
  candidates = std::move(complete);
}

std::vector<Unit> VictimFilter::group(std::vector<Candidate>& candidates, bool binds_spares) const {
  std::unordered_set<std::uint32_t> with_core;
  for (const Candidate& each : (binds_spares && has_jobs_) ? Unit(candidates) : Unit()) {
    if (const table::TenureRecord own = tenure(each); own.is_spare == 0)
      with_core.insert(own.job.word);
  }
  // A core stands where its job's first container does, and before that one if it is alone.
  using Place = std::pair<std::size_t, bool>;
  using Entry = std::pair<Place, Candidate>;
  std::vector<Entry> order;
  std::unordered_map<std::uint32_t, std::size_t> first_of_job;
  for (std::size_t i = 0; i < candidates.size(); ++i) {
    const table::TenureRecord own = has_jobs_ ? tenure(candidates[i]) : table::TenureRecord();
    const std::size_t first = own.job ? first_of_job.try_emplace(own.job.word, i).first->second : i;
    const bool is_alone = !own.job || (own.is_spare != 0 && !with_core.contains(own.job.word));
    order.emplace_back(Place(is_alone ? i : first, is_alone), candidates[i]);
  }
  if (!first_of_job.empty()) std::ranges::stable_sort(order, {}, &Entry::first);
  std::vector<Unit> units;
  for (std::size_t i = 0; i < order.size(); ++i) {
    candidates[i] = order[i].second;
    if (i == 0 || order[i].first != order[i - 1].first) units.emplace_back(&candidates[i], 0);
    units.back() = {units.back().data(), units.back().size() + 1};
  }
  return units;
}

bool VictimFilter::allows(std::vector<Candidate> victims) const {
  if (rule_ == nullptr) return true;
  const bool is_allowed = rule_->allows(group(victims, true));
  has_objected_ = has_objected_ || !is_allowed;
  return is_allowed;
}

bool VictimFilter::take(Unit unit) const {
  const bool is_taken = rule_ == nullptr || rule_->take(unit);
  has_objected_ = has_objected_ || !is_taken;
  return is_taken;
}

}  // namespace berth::engine
