#include "kept_rules.hpp"

#include "merge.hpp"

namespace berth::engine {

Request kept_request(Allocation allocation) {
  return {.app = std::move(allocation.app),
          .tags = std::move(allocation.tags),
          .expression = std::move(allocation.expression),
          .selector = std::move(allocation.selector),
          .resources = std::move(allocation.resources),
          .partition = std::move(allocation.partition),
          .bootstrap = allocation.bootstrap,
          .spread = std::move(allocation.spread),
          .guard = allocation.guard,
          .prefer = std::move(allocation.prefer),
          .strategy = allocation.strategy,
          .labels = std::move(allocation.labels),
          .score = std::move(allocation.score),
          .tolerations = std::move(allocation.tolerations),
          .precedence = allocation.precedence};
}

table::Rules RulesMemo::compile(const Allocation& allocation, std::vector<std::string> levels) {
  Request request = kept_request(allocation);
  normalise(request);
  Policies none;
  none.levels = std::move(levels);
  const Merged merged = merge(request, none);
  return table::encode_rules(traits_of(request, merged), merged.guard_keys);
}

}  // namespace berth::engine
