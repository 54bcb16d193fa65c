#include "proof.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "outlook.hpp"
#include "table/topology.hpp"

namespace berth::engine {
namespace {

// How many of a pool's containers have been fitted under a cap, in each domain and in all.
struct Tally {
  std::unordered_map<Index, std::int64_t> used;
  std::int64_t fitted = 0;
};

class Prover {
 public:
  Prover(Evaluator& evaluator, const Snapshot& view, const Gang& gang, const Region* region,
         std::size_t& work)
      : view_(view),
        kinds_(gang.kinds()),
        outlook_(evaluator, view, gang, region, work),
        work_(work) {}

  bool run() {
    const Pool& everyone = outlook_.everyone();
    std::set<Pool> pools = {everyone};
    for (const std::size_t kind : everyone) pools.insert({kind});
    for (const auto& [term, pool] : outlook_.capped()) pools.insert(pool);
    return std::ranges::any_of(pools, [&](const Pool& pool) { return !could_fit(pool); }) ||
           (everyone.size() > 1 && has_too_many_rivals(everyone));
  }

 private:
  // Kinds that have the same `notin` terms at one scope, and that those terms count, cannot share a
  // domain, whatever their tags.
  bool has_too_many_rivals(const Pool& everyone) {
    std::map<std::vector<table::Guard>, Pool> rivals;
    for (const std::size_t kind : everyone) {
      const Query& query = *kinds_[kind].query;
      std::map<std::string_view, std::vector<table::Guard>> by_scope;
      for (const table::Guard& limit : query.merged().limits) {
        if (limit.most == 0) by_scope[limit.scope].push_back(limit);
      }
      const auto counts_it = [&](const table::Guard& ban) { return binds(ban, query.newcomer()); };
      for (const auto& [scope, bans] : by_scope) {
        if (std::ranges::any_of(bans, counts_it)) rivals[bans].push_back(kind);
      }
    }
    return std::ranges::any_of(rivals, [&](const auto& entry) {
      const auto& [bans, pool] = entry;
      return pool.size() > 1 && !has_a_domain_each(pool, bans[0]);
    });
  }

  bool has_a_domain_each(const Pool& pool, const table::Guard& ban) {
    const Scope scope = scope_named(ban.scope, kinds_[pool[0]].query->policies().levels);
    const Bitmap nodes = outlook_.possible_nodes(pool);
    const std::size_t needed = outlook_.containers_left(pool);
    std::unordered_set<Index> domains;
    for (Slot slot = next_bit(nodes); slot != table::nowhere; slot = next_bit(nodes, slot + 1)) {
      ++work_;
      const Index domain = table::index_in(view_, scope, slot);
      domains.insert(domain);
      // Only `apart` passes a node that has no domain, and any number may go there.
      if (domains.size() >= needed || domain == table::nowhere) return true;
    }
    return false;
  }

  // Takes the node's free resources off the totals, and says how many containers they hold.
  std::int64_t supply(Slot slot, std::int64_t most, Needs& unmet) const {
    for (auto& [name, need] : unmet) {
      const table::DeviceRoom devices = need.free.devices(view_, slot);
      const bool is_plain = devices.free().empty();
      const std::int64_t free =
          is_plain ? std::max<std::int64_t>(*need.free.observe(view_, slot), 0) : devices.usable();
      need.total -= free;
      if (need.smallest == 0) continue;
      most = std::min(most, is_plain ? free / need.smallest : devices.copies(need.smallest));
    }
    return most;
  }

  void fit_under(const Operand& cap, Slot slot, std::int64_t containers, Tally& tally) const {
    std::int64_t& used = tally.used[table::index_in(view_, cap.probe().scope, slot)];
    const std::int64_t added = std::min(containers, room_under(view_, cap, slot) - used);
    used += added;
    tally.fitted += added;
  }

  // Stops as soon as every count is met, so a pool that fits costs about its own size.
  bool could_fit(const Pool& pool) {
    const Bitmap nodes = outlook_.possible_nodes(pool);
    const auto needed = static_cast<std::int64_t>(outlook_.containers_left(pool));
    const std::vector<Operand> caps = outlook_.shared_caps(pool);
    std::vector<Tally> tallies(caps.size());
    Needs unmet = outlook_.needs(pool);

    std::int64_t fitted = 0;
    for (Slot slot = next_bit(nodes); slot != table::nowhere; slot = next_bit(nodes, slot + 1)) {
      work_ += 1 + caps.size() + unmet.size();
      std::int64_t here = supply(slot, needed, unmet);
      for (const Operand& cap : caps) here = std::min(here, room_under(view_, cap, slot));
      fitted += here;
      bool enough = fitted >= needed;
      for (std::size_t i = 0; i < caps.size(); ++i) {
        if (caps[i].probe().scope == table::node_scope) continue;
        fit_under(caps[i], slot, here, tallies[i]);
        enough = enough && tallies[i].fitted >= needed;
      }
      for (const auto& [name, need] : unmet) enough = enough && need.total <= 0;
      if (enough) return true;
    }
    return false;
  }

  const Snapshot& view_;
  std::span<const Kind> kinds_;
  Outlook outlook_;
  std::size_t& work_;
};

}  // namespace

bool is_hopeless(Evaluator& evaluator, const Snapshot& view, const Gang& gang, const Region* region,
                 std::size_t& work) {
  return Prover(evaluator, view, gang, region, work).run();
}

}  // namespace berth::engine
