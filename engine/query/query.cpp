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
    merged_ = merge(request_, policies);
    policies_ = std::move(policies);
    compile();
  }
  std::vector<std::uint64_t> stamps(subjects_.size());
  std::ranges::transform(subjects_, stamps.begin(), [&](table::PolicySubject subject) {
    return view.get(table::stamp_of_policy(subject));
  });
  stamps_ = std::move(stamps);
}

void Query::compile() {
  ++revision_;
  spreads_ = plan_spreads(request_, merged_, policies_->levels);
  plan_ = plan_with({});
  ranking_ = plan_ranking(*this);
  description_ = table::OwnedDescription::of_normalised(traits(), merged_.guard_keys);
}

Tree Query::tree() const {
  return merged_.tree_where([](const Clause&) { return true; });
}

Plan Query::plan_with(std::span<const Clause> extras) const {
  return plan_clauses(merged_, extras, policies_->levels, spreads_);
}

}  // namespace berth::engine
