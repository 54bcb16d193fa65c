#include "query.hpp"

namespace berth::engine {

table::Description describe(const Allocation& allocation, std::uint64_t context,
                            const std::function<std::vector<std::string>()>& levels) {
  static const table::Rules none;
  struct Compiled : table::Rules {
    [[nodiscard]] std::size_t bytes() const { return 2 * Rules::bytes.size(); }
  };
  // Threads share a Producer, so each has a cache of its own.
  thread_local Cache cache(8 << 20);
  thread_local std::string facts;
  thread_local std::string written;
  table::encode_facts(allocation, facts);
  written.clear();
  table::Encoder(written).put(table::only<part::rules>(allocation));
  if (table::are_defaults(written)) return {facts, none};
  const auto compile = [&] {
    Request request = table::request_of(allocation);
    normalise(request);
    const Merged merged = merge(request, {.levels = levels()}, cache);
    return std::make_shared<Compiled>(Compiled{describe(request, merged, merged.guard_keys).rules});
  };
  return {facts, *cache.get<Compiled>(compile, context, allocation.app, written)};
}

void Query::merge_if_stale(const Snapshot& view) {
  const auto stamp_of = [&](auto subject) { return view.get(table::stamp_of_policy(subject)); };
  if (!stamps_.empty() && std::ranges::equal(subjects_, stamps_, {}, stamp_of)) return;
  forget_epoch();
  subjects_.clear();
  Policies policies = policies_for(view, request_, subjects_);
  if (policies != policies_) {
    merged_ = merge(request_, policies, *cache_);
    policies_ = std::move(policies);
    ++revision_;
    try {
      spreads_ = plan_spreads(request_, merged_, policies_->levels, *cache_);
      plan_ = plan_with({});
      ranking_ = plan_ranking(*this);
      description_ = describe(request_, merged_, merged_.guard_keys);
    } catch (...) {
      policies_.reset();  // Otherwise the next refresh would keep the old plan.
      throw;
    }
  }
  std::vector<std::uint64_t> stamps(subjects_.size());
  std::ranges::transform(subjects_, stamps.begin(), stamp_of);
  stamps_ = std::move(stamps);
}

std::size_t Query::allocation_bytes() const {
  constexpr std::size_t entry_bytes = 96;  // The overhead of an entry in a list or a map.
  const std::size_t entries = request_.tags.size() + request_.labels.size() +
                              request_.resources.size() + request_.spread.size() +
                              request_.prefer.size() + request_.tolerations.size();
  return description_.facts.size() + description_.rules.bytes.size() + (entries * entry_bytes);
}

}  // namespace berth::engine
