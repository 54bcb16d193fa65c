#include "query.hpp"

#include <algorithm>

#include "planner.hpp"

namespace berth::engine {

bool Query::stamps_hold(const Snapshot& view) const {
  for (std::size_t i = 0; i < stamps_.size(); ++i) {
    if (view.get(table::stamp_of_policy(subjects_[i])) != stamps_[i]) return false;
  }
  return !stamps_.empty();
}

void Query::merge_again(const Snapshot& view) {
  forget_epoch();
  subjects_.clear();
  Policies policies = policies_for(view, request_, subjects_);
  if (policies != policies_) {
    merged_ = merge(request_, policies, *cache_);
    policies_ = std::move(policies);
    try {
      compile();
    } catch (...) {
      policies_.reset();  // or the next refresh would take the old plan for these policies' own
      throw;
    }
  }
  std::vector<std::uint64_t> stamps(subjects_.size());
  std::ranges::transform(subjects_, stamps.begin(), [&](table::PolicySubject subject) {
    return view.get(table::stamp_of_policy(subject));
  });
  stamps_ = std::move(stamps);
}

void Query::compile() {
  ++revision_;
  spreads_ = plan_spreads(request_, merged_, policies_->levels, *cache_);
  plan_ = plan_with({});
  ranking_ = plan_ranking(*this);
  description_ = describe(request_, merged_, merged_.guard_keys);
}

std::size_t Query::allocation_bytes() const {
  constexpr std::size_t entry_bytes = 96;  // of a list or a map, beside its text
  const std::size_t entries = request_.tags.size() + request_.labels.size() +
                              request_.resources.size() + request_.spread.size() +
                              request_.prefer.size() + request_.tolerations.size();
  return description_.facts.size() + description_.rules.bytes.size() + (entries * entry_bytes);
}

Tree Query::tree() const {
  return merged_.tree_where([](const Clause&) { return true; });
}

Plan Query::plan_with(std::span<const Clause> extras) const {
  return plan_clauses(merged_, extras, policies_->levels, spreads_);
}

}  // namespace berth::engine
