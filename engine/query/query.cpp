#include "query.hpp"

#include "constraint/optimiser.hpp"
#include "table/footprint.hpp"

namespace berth::engine {

void Query::merge_again(const Snapshot& view, std::uint64_t epoch) {
  Policies policies = policies_for(view, request_);
  if (policies != policies_) {
    merged_ = merge(request_, policies);
    policies_ = std::move(policies);
    compile();
  }
  epoch_ = epoch;
}

void Query::compile() {
  if (!request_.spread.empty()) {
    eligible_ = std::make_shared<Plan>(optimise(merged_.eligible), policies_->levels);
  }
  plan_ = plan_with({});
  preferences_.clear();
  for (const Tree& tree : merged_.preferences) preferences_.push_back(plan_of(optimise(tree)));
  pattern_ = {.app = std::string(owner_of(request_)),
              .tags = request_.tags,
              .resources = request_.resources,
              .expression = merged_.expression,
              .selector = request_.selector,
              .bootstrap = request_.bootstrap,
              .guard = request_.guard};
  payload_ = encode_payload(pattern_, guards());
}

Tree Query::tree() const {
  Tree all;
  all.children.reserve(merged_.clauses.size());
  for (const Clause& clause : merged_.clauses) all.children.push_back(clause.tree);
  return all;
}

Plan Query::plan_with(std::span<const Clause> extras) const {
  Tree all = tree();
  for (const Clause& clause : extras) all.children.push_back(clause.tree);
  return plan_of(optimise(std::move(all)));
}

std::span<const table::Guard> Query::guards() const {
  return request_.guard ? merged_.own_limits : std::span<const table::Guard>();
}

Request kept_request(const Allocation& allocation) {
  return {.app = allocation.app,
          .tags = allocation.tags,
          .expression = allocation.expression,
          .selector = allocation.selector,
          .bootstrap = allocation.bootstrap,
          .guard = allocation.guard};
}

}  // namespace berth::engine
