#include "proof.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "table/topology.hpp"

namespace berth::engine {
namespace {

using constraint::Bounds;
using constraint::Subject;
using constraint::unbounded;

// Some kinds, by index.
using Pool = std::vector<std::size_t>;

// A cap on the containers of a pool in each domain, and how many have been fitted under it.
struct Cap {
  Operand count;
  std::unordered_map<Index, std::int64_t> used;
  std::int64_t fitted = 0;
};

// One resource that a pool wants.
struct Demand {
  const Probe* probe = nullptr;
  std::int64_t smallest = 0;  // of one container; zero if some container does without
  Wide unmet = 0;
  std::size_t kinds = 0;
  Operand free;
};

class Prover {
 public:
  Prover(Evaluator& evaluator, const Snapshot& view, const Gang& gang, std::size_t& work)
      : evaluator_(evaluator), view_(view), gang_(gang), kinds_(gang.kinds()), work_(work) {}

  bool run() {
    Pool everyone;
    for (std::size_t kind = 0; kind < kinds_.size(); ++kind) {
      if (kinds_[kind].left() == 0) continue;
      everyone.push_back(kind);
      for_each_own_cap(kind, [&](const Probe& probe) { capped_[probe.term].push_back(kind); });
    }
    std::set<Pool> pools = {everyone};
    for (const std::size_t kind : everyone) pools.insert({kind});
    for (const auto& [term, pool] : capped_) pools.insert(pool);
    return std::ranges::any_of(pools, [&](const Pool& pool) { return !could_fit(pool); }) ||
           (everyone.size() > 1 && has_too_many_rivals(everyone));
  }

 private:
  // The terms that the kind must pass and that each of its containers uses up.
  template <class Visit>
  void for_each_own_cap(std::size_t kind, const Visit& visit) const {
    for (const Probe& probe : kinds_[kind].plan().probes) {
      if (probe.required && probe.term.bounds == Bounds::fixed && probe.term.max < unbounded &&
          counts(probe.term, kinds_[kind].query->newcomer())) {
        visit(probe);
      }
    }
  }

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
    const Scope scope = Probe(guarded_count(ban), kinds_[pool[0]].query->policies().levels).scope;
    const Bitmap nodes = possible_nodes(pool);
    const std::size_t needed = containers_left(pool);
    std::unordered_set<Index> domains;
    for (Slot slot = next_bit(nodes); slot != table::nowhere; slot = next_bit(nodes, slot + 1)) {
      ++work_;
      domains.insert(table::index_in(view_, scope, slot));
      if (domains.size() >= needed) return true;
    }
    return false;
  }

  [[nodiscard]] std::size_t containers_left(const Pool& pool) const {
    std::size_t left = 0;
    for (const std::size_t kind : pool) left += kinds_[kind].left();
    return left;
  }

  Bitmap possible_nodes(const Pool& pool) {
    Bitmap nodes(table::tile_count(view_) * tile_words);
    for (const std::size_t kind : pool) add_possible_nodes(kind, nodes);
    return nodes;
  }

  // Adds the nodes on which the kind might ever pass. Counts only rise, so upper bounds stay, and
  // only a lower bound that containers still to come could reach is dropped.
  void add_possible_nodes(std::size_t index, Bitmap& nodes) {
    const Kind& kind = kinds_[index];
    evaluator_.bind(binding_, view_, kind.plan());
    for (Operand& operand : binding_.operands()) {
      const Probe& probe = operand.probe();
      if (operand.min() == 0 && probe.term.bounds != Bounds::spread) continue;
      gang_.for_each_counted(probe.term, [&](std::size_t other) {
        if (kinds_[other].left() == 0) return;
        if (probe.term.bounds == Bounds::spread) return operand.set_bounds(0, unbounded);
        // A kind cannot lift a domain over a bound that keeps it out of that domain.
        if (other != index || !probe.required) operand.set_bounds(0, operand.max());
      });
    }
    work_ += binding_.operands().size() * (binding_.tiles() + 8) / 4;
    if (kind.pinned == table::nowhere) {
      evaluator_.scan(binding_, passing_);
      combine(nodes, passing_, Combine::unite);
    } else if (evaluator_.holds(binding_, kind.pinned)) {
      assign_bit(nodes.data(), kind.pinned, true);
    }
  }

  [[nodiscard]] std::vector<Cap> shared_caps(const Pool& pool) const {
    std::vector<Cap> caps;
    for_each_own_cap(pool[0], [&](const Probe& probe) {
      if (std::ranges::includes(capped_.at(probe.term), pool)) {
        evaluator_.bind(caps.emplace_back().count, view_, probe);
      }
    });
    return caps;
  }

  [[nodiscard]] std::map<std::string_view, Demand> demands(const Pool& pool) const {
    std::map<std::string_view, Demand> found;
    for (const std::size_t kind : pool) {
      for (const Probe& probe : kinds_[kind].plan().probes) {
        if (probe.term.subject != Subject::resource) continue;
        Demand& demand = found[probe.term.name];
        if (demand.kinds++ == 0 || probe.term.min < demand.smallest)
          demand.smallest = probe.term.min;
        demand.probe = &probe;
        demand.unmet += Wide{probe.term.min} * kinds_[kind].left();
      }
    }
    for (auto& [name, demand] : found) {
      if (demand.kinds < pool.size()) demand.smallest = 0;
      evaluator_.bind(demand.free, view_, *demand.probe);
    }
    return found;
  }

  // Counts the node's free resources against the demands, and says how many containers they hold.
  std::int64_t supply(Slot slot, std::int64_t most,
                      std::map<std::string_view, Demand>& wanted) const {
    for (auto& [name, demand] : wanted) {
      const table::DeviceRoom devices = demand.free.devices(view_, slot);
      const bool is_plain = devices.free().empty();
      const std::int64_t free = is_plain
                                    ? std::max<std::int64_t>(*demand.free.observe(view_, slot), 0)
                                    : devices.usable();
      demand.unmet -= free;
      if (demand.smallest == 0) continue;
      most = std::min(most, is_plain ? free / demand.smallest : devices.copies(demand.smallest));
    }
    return most;
  }

  // A term admits a container while the count before it is at most `max`.
  [[nodiscard]] std::int64_t room_under(const Cap& cap, Slot slot) const {
    return cap.count.max() + 1 - cap.count.observe(view_, slot).value_or(cap.count.max() + 1);
  }

  void fit_under(Cap& cap, Slot slot, std::int64_t containers) const {
    std::int64_t& used = cap.used[table::index_in(view_, cap.count.probe().scope, slot)];
    const std::int64_t added = std::min(containers, room_under(cap, slot) - used);
    used += added;
    cap.fitted += added;
  }

  // Stops as soon as every count is met, so a pool that fits costs about its own size.
  bool could_fit(const Pool& pool) {
    const Bitmap nodes = possible_nodes(pool);
    const auto needed = static_cast<std::int64_t>(containers_left(pool));
    auto caps = shared_caps(pool);
    auto wanted = demands(pool);
    const auto is_per_node = [](const Cap& cap) {
      return cap.count.probe().scope == table::node_scope;
    };

    std::int64_t fitted = 0;
    for (Slot slot = next_bit(nodes); slot != table::nowhere; slot = next_bit(nodes, slot + 1)) {
      work_ += 1 + caps.size() + wanted.size();
      std::int64_t here = supply(slot, needed, wanted);
      for (const Cap& cap : caps) here = std::min(here, room_under(cap, slot));
      fitted += here;
      bool enough = fitted >= needed;
      for (Cap& cap : caps) {
        if (is_per_node(cap)) continue;
        fit_under(cap, slot, here);
        enough = enough && cap.fitted >= needed;
      }
      for (const auto& [name, demand] : wanted) enough = enough && demand.unmet <= 0;
      if (enough) return true;
    }
    return false;
  }

  Evaluator& evaluator_;
  const Snapshot& view_;
  const Gang& gang_;
  std::span<const Kind> kinds_;
  std::size_t& work_;
  std::map<Term, Pool> capped_;
  Binding binding_;
  Bitmap passing_;
};

}  // namespace

bool is_hopeless(Evaluator& evaluator, const Snapshot& view, const Gang& gang, std::size_t& work) {
  return Prover(evaluator, view, gang, work).run();
}

}  // namespace berth::engine
