#include "kept_rules.hpp"

#include "merge.hpp"
#include "table/codec.hpp"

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

const table::Rules* RulesMemo::find(const Allocation& allocation, std::uint64_t context) {
  if (!table::has_rules(allocation)) return &none_;
  key_.clear();
  table::Encoder(key_).put(context, allocation.app);
  table::append_rule_fields(allocation, key_);
  const auto found = known_.find(key_);
  return found == known_.end() ? nullptr : &found->second;
}

const table::Rules& RulesMemo::add(const Allocation& allocation, std::vector<std::string> levels) {
  constexpr std::size_t most_bytes = 8 << 20;
  constexpr std::size_t entry_overhead_bytes = 128;
  Request request = kept_request(allocation);
  normalise(request);
  Policies none;
  none.levels = std::move(levels);
  const Merged merged = merge(request, none);
  table::Rules rules =
      table::encode_rules(pattern_of(request, merged), table::guard_keys(merged.guards));
  if (bytes_ > most_bytes) {
    known_.clear();
    bytes_ = 0;
  }
  bytes_ += key_.size() + rules.bytes.size() + entry_overhead_bytes;
  return known_.emplace(key_, std::move(rules)).first->second;
}

}  // namespace berth::engine
