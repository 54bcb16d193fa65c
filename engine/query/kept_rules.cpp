#include "kept_rules.hpp"

#include "cache.hpp"
#include "merge.hpp"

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

}  // namespace berth::engine
