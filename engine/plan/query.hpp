#pragma once

#include <berth/request.hpp>

#include "merge.hpp"
#include "plan.hpp"
#include "planner.hpp"
#include "table/layout.hpp"
#include "table/records/description.hpp"

namespace berth::engine {

// A producer records containers with their rules as someone wrote them. Those must parse, since
// guards and the search for violations come from them, and are stored in canonical form.

// The result is valid until the thread's next call. A replica costs no parsing. `levels` gives the
// names of the table's levels, and those that it has given under one `context` stay.
table::Description describe(const Allocation& allocation, std::uint64_t context,
                            const std::function<std::vector<std::string>()>& levels);

// A Query is a request that is kept merged with the table's policies, and compiled.
class Query {
 public:
  // The query compiles with `cache`, until use() gives it another.
  Query(Request request, Cache& cache) : request_(std::move(request)), cache_(&cache) {
    normalise(request_);
  }
  void use(Cache& cache) { cache_ = &cache; }
  [[nodiscard]] Cache& cache() const { return *cache_; }

  // Makes the query valid for this snapshot. That costs one load unless a policy has changed, and
  // it compiles again only if that policy touches this request.
  void refresh(const Snapshot& view) {
    const std::uint64_t epoch = table::policy_epoch(view);
    if (epoch == epoch_) return;
    merge_if_stale(view);
    epoch_ = epoch;
  }

  // Call this before using the query on another table, whose epochs are unrelated.
  void forget_epoch() {
    epoch_ = store::Transaction::never_given;
    stamps_.clear();
  }

  // Returns how many times the query has been compiled.
  [[nodiscard]] std::uint64_t revision() const { return revision_; }
  // Returns the policy subjects that the last merge looked up.
  [[nodiscard]] const std::vector<table::PolicySubject>& subjects() const { return subjects_; }

  [[nodiscard]] const Request& request() const { return request_; }
  [[nodiscard]] const Policies& policies() const { return *policies_; }
  [[nodiscard]] const Merged& merged() const { return merged_; }
  [[nodiscard]] const Plan& plan() const { return plan_; }
  [[nodiscard]] const RankingPlan& ranking() const { return ranking_; }
  [[nodiscard]] table::Newcomer newcomer() const { return newcomer_for(request_, *policies_); }

  // Returns the AND of the merged constraints, not optimised.
  [[nodiscard]] Tree tree() const {
    return merged_.tree_where([](const Clause&) { return true; });
  }
  // Compiles the merged constraints together with `extras`.
  [[nodiscard]] Plan plan_with(std::span<const Clause> extras) const;
  // Compiles one tree as it stands, without optimising it.
  [[nodiscard]] Plan plan_of(const Tree& tree) const { return {tree, policies_->levels, spreads_}; }
  [[nodiscard]] ScorePlan plan_of(score::Formula formula) const {
    return {simplify(std::move(formula)), policies_->levels, spreads_};
  }

  // Fills in the fields that all containers placed for this request have in common.
  void describe_in(Allocation& allocation) const {
    table::decode_description(description_.facts, description_.rules.bytes, allocation);
  }
  [[nodiscard]] const table::OwnedDescription& description() const { return description_; }

  // Estimates the memory that one of the request's allocations takes in an answer.
  [[nodiscard]] std::size_t allocation_bytes() const;
  // Estimates the memory that the query itself takes.
  [[nodiscard]] std::size_t bytes() const {
    return ((plan_.probes.size() + merged_.clauses.size() + 1) * term_bytes) +
           (16 * allocation_bytes());
  }

 private:
  void merge_if_stale(const Snapshot& view);

  Request request_;
  Cache* cache_;
  std::uint64_t epoch_ = store::Transaction::never_given;
  std::vector<table::PolicySubject> subjects_;
  std::vector<std::uint64_t> stamps_;  // One for each subject, or empty until they are known.
  std::uint64_t revision_ = 0;
  std::optional<Policies> policies_;
  Merged merged_;
  SpreadPlans spreads_;
  Plan plan_;
  RankingPlan ranking_;
  table::OwnedDescription description_;
};

}  // namespace berth::engine
