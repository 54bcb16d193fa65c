// Holds preemption to brute force: every set of victims is tried on the reference model.

#include <doctest/doctest.h>

#include <algorithm>
#include <functional>
#include <numeric>
#include <optional>

#include "examiner.hpp"
#include "random_gang.hpp"
#include "support/scale.hpp"

namespace berth::test {
namespace {

using Ids = std::vector<std::string>;
using Newcomers = std::vector<reference::Request>;

constexpr std::int32_t asking_precedence = 50;

// Whether no container's going can make the request fail.
bool only_loses_by_company(const reference::Expression& expression) {
  using Kind = reference::Expression::Kind;
  const bool needs_some =
      expression.kind == Kind::in || (expression.kind == Kind::cardinality && expression.min > 0);
  return !needs_some && std::ranges::all_of(expression.parts, only_loses_by_company);
}

// A small cluster that is too full, and a scheduler that lives through its changes.
struct FullCluster {
  FullCluster(unsigned seed, bool all_differ)
      : generate(mirror, seed,
                 {.nodes = 2 + static_cast<int>(seed % 3),
                  .racks = 2,
                  .shelves = 2,
                  .tags = {"a", "b"},
                  .bounds = {0, 1, 1, 2, 3},
                  .rarity = 14,
                  .has_labels = seed % 4 == 0,
                  .has_taints = seed % 5 == 0}),
        scheduler(mirror.table(), {.threads = 1, .seed = seed}),
        precedences_differ(all_differ) {
    mirror.put_level("zone");
    mirror.put_application("app1", {"prod"});
    generate.add_nodes();
  }

  [[nodiscard]] const reference::Cluster& model() const { return mirror.model(); }

  void refill() {
    if (!model().containers.empty()) mirror.release(generate.pick(model().containers).first);
    while (model().containers.size() < 8) {
      reference::Container made = generate.container(generate.some_node());
      made.resources["cpu"] = 1 + generate.below(3);
      if (generate.one_in(5)) made.expression = generate.expression(0);
      made.guard = true;
      const auto is_taken = [&](const auto& entry) {
        return entry.second.precedence == made.precedence;
      };
      do {
        made.precedence = precedences_differ ? generate.below(70) - 10 : 25 * generate.below(3);
      } while (precedences_differ && std::ranges::any_of(model().containers, is_taken));
      mirror.allocate(made);
    }
  }

  void strengthen(reference::Request& request) {
    request.precedence = asking_precedence;
    if (!generate.one_in(4)) request.resources["cpu"] = 1 + generate.below(4);
  }

  // The most important first.
  [[nodiscard]] Ids eligible(const PlaceOptions& options) const {
    Ids ids;
    for (const auto& [id, container] : model().containers) {
      if ((options.preempt && container.precedence < asking_precedence) ||
          std::ranges::count(options.may_evict, id) > 0) {
        ids.push_back(id);
      }
    }
    std::ranges::sort(ids, std::greater(), [&](const auto& id) { return precedence_of(id); });
    return ids;
  }

  PlaceOptions some_options() {
    PlaceOptions options{.preempt = !generate.one_in(5)};
    while (generate.one_in(4) || (!options.preempt && options.may_evict.size() < 4)) {
      options.may_evict.push_back(generate.pick(model().containers).first);
    }
    return options;
  }

  [[nodiscard]] std::int32_t precedence_of(const std::string& id) const {
    return model().containers.at(id).precedence;
  }

  [[nodiscard]] bool fits_without(const Ids& gone, const Newcomers& gang,
                                  const std::string& within = {}) const {
    reference::Cluster rest = model();
    for (const auto& id : gone) rest.containers.erase(id);
    if (within.empty()) return has_valid_gang(rest, gang);
    return std::ranges::any_of(domains_of(rest, within), [&](const auto& domain) {
      return has_valid_gang(rest, gang, &domain.second);
    });
  }

  [[nodiscard]] bool fits_without_some(const Ids& ids, const Newcomers& gang,
                                       const std::string& within = {}) const {
    for (unsigned mask = 0; mask < 1U << ids.size(); ++mask) {
      Ids gone;
      for (std::size_t i = 0; i < ids.size(); ++i) {
        if (((mask >> i) & 1) != 0) gone.push_back(ids[i]);
      }
      if (fits_without(gone, gang, within)) return true;
    }
    return false;
  }

  // The gang is valid where it went, its victims might go, and none could have been spared.
  void judge_victims(Newcomers gang, const PlaceOptions& options, const Outcome& outcome) const {
    const Ids allowed = eligible(options);
    if (fits_without({}, gang, options.within)) REQUIRE(outcome.evicted.empty());
    for (const auto& spared : outcome.evicted) {
      CAPTURE(spared);
      REQUIRE(std::ranges::count(allowed, spared) == 1);
      Ids others = outcome.evicted;
      std::erase(others, spared);
      REQUIRE_FALSE(fits_without(others, gang, options.within));
    }
    for (std::size_t i = 0; i < gang.size(); ++i) {
      if (!gang[i].node.empty()) REQUIRE(gang[i].node == outcome.allocations.at(i).node);
      gang[i].node = outcome.allocations.at(i).node;
    }
    REQUIRE(fits_without(outcome.evicted, gang, options.within));
  }

  void follow(const Newcomers& gang, const Outcome& outcome) {
    for (const auto& id : outcome.evicted) mirror.forget(id);
    for (std::size_t i = 0; i < outcome.allocations.size(); ++i) {
      mirror.adopt(outcome.allocations[i], gang[i]);
    }
    require_sound(mirror);
    for (const Allocation& each : outcome.allocations) mirror.release(each.id);
  }

  Mirror mirror;
  Generator generate;
  Scheduler scheduler;
  bool precedences_differ;
};

struct Seen {
  unsigned preempted = 0;
  unsigned several = 0;  // victims at once
  unsigned distant = 0;  // a victim on a node that no newcomer took
  unsigned refused = 0;
  unsigned special = 0;

  void count(const FullCluster& cluster, const Outcome& outcome) {
    const auto is_distant = [&](const std::string& id) {
      const std::string& node = cluster.model().containers.at(id).node;
      return std::ranges::count(outcome.allocations, node, &Allocation::node) == 0;
    };
    preempted += outcome.evicted.empty() ? 0 : 1;
    several += outcome.evicted.size() > 1 ? 1 : 0;
    distant += std::ranges::any_of(outcome.evicted, is_distant) ? 1 : 0;
    refused += outcome.placed() ? 0 : 1;
  }
};

Seen besiege(unsigned seeds, bool precedences_differ,
             const std::function<void(FullCluster&, Seen&)>& round) {
  Seen seen;
  for (unsigned seed = 0; seed < scaled(seeds); ++seed) {
    CAPTURE(seed);
    FullCluster cluster(seed, precedences_differ);
    for (int turn = 0; turn < 12; ++turn) {
      cluster.refill();
      INFO("turn ", turn, cluster.mirror.text());
      round(cluster, seen);
      if (cluster.generate.one_in(6))
        cluster.mirror.put_node(cluster.generate.some_node(), cluster.generate.node());
    }
  }
  CHECK(seen.preempted > scaled(seeds));
  CHECK(seen.several > scaled(seeds / 4));
  CHECK(seen.distant > scaled(seeds / 20));
  CHECK(seen.refused > scaled(seeds));
  return seen;
}

RandomGang strong_gang(FullCluster& cluster, std::size_t size, bool may_need_company) {
  return random_gang(cluster.generate, cluster.scheduler, size, [&](reference::Request& request) {
    cluster.strengthen(request);
    if (may_need_company) return;
    request.spreads.clear();
    while (!only_loses_by_company(request.expression))
      request.expression = cluster.generate.expression();
  });
}

TEST_CASE("one container is placed whenever any victims would do, and spares all that it can") {
  const Seen all = besiege(200, false, [](FullCluster& cluster, Seen& seen) {
    const RandomGang gang = strong_gang(cluster, 1, true);
    const PlaceOptions options = cluster.some_options();
    INFO(gang.text);
    const Outcome outcome = cluster.scheduler.place(gang.members, options);
    const Ids eligible = cluster.eligible(options);
    REQUIRE(outcome.placed() == cluster.fits_without_some(eligible, gang.containers));
    seen.count(cluster, outcome);
    if (!outcome.placed()) return;
    cluster.judge_victims(gang.containers, options, outcome);
    seen.special +=
        !outcome.evicted.empty() && !cluster.fits_without(eligible, gang.containers) ? 1 : 0;
    cluster.follow(gang.containers, outcome);
  });
  CHECK(all.special > scaled(20));  // it needed the company of one that might have gone
}

// The highest precedence among them, and how many they are.
std::pair<std::int32_t, std::size_t> price_of(const FullCluster& cluster, const Ids& victims) {
  std::int32_t top = INT32_MIN;
  for (const auto& id : victims) top = std::max(top, cluster.precedence_of(id));
  return {top, victims.size()};
}

TEST_CASE("one container takes the node where putting back leaves the cheapest victims") {
  besiege(200, true, [](FullCluster& cluster, Seen& seen) {
    const RandomGang gang = strong_gang(cluster, 1, false);
    const PlaceOptions options = cluster.some_options();
    INFO(gang.text);
    std::optional<std::pair<std::int32_t, std::size_t>> cheapest;
    for (const auto& entry : cluster.model().nodes) {
      Newcomers pinned = gang.containers;
      if (!pinned[0].node.empty() && pinned[0].node != entry.first) continue;
      pinned[0].node = entry.first;
      Ids victims = cluster.eligible(options);
      if (!cluster.fits_without(victims, pinned)) continue;
      for (const auto& id : cluster.eligible(options)) {
        Ids others = victims;
        std::erase(others, id);
        if (cluster.fits_without(others, pinned)) victims = others;
      }
      cheapest =
          std::min(cheapest.value_or(price_of(cluster, victims)), price_of(cluster, victims));
    }
    const Outcome outcome = cluster.scheduler.place(gang.members, options);
    REQUIRE(outcome.placed() == cheapest.has_value());
    if (cheapest) REQUIRE(price_of(cluster, outcome.evicted) == *cheapest);
    seen.count(cluster, outcome);
    cluster.follow(gang.containers, outcome);
  });
}

TEST_CASE("a budget is broken only as a last resort, and a strict one never") {
  const Seen all = besiege(150, false, [](FullCluster& cluster, Seen& seen) {
    const auto is_covered = [&](const std::string& id) {
      return cluster.model().containers.at(id).tags.contains("a");
    };
    const auto running =
        static_cast<std::uint32_t>(cluster.mirror.table().allocations({.tag = "a"}).items.size());
    const std::uint32_t slack = std::min<std::uint32_t>(running, cluster.generate.below(2));
    const bool strict = cluster.generate.one_in(2);
    Producer(cluster.mirror.table()).put_budget({"as", "all/a", running - slack, strict});
    const RandomGang gang = strong_gang(cluster, cluster.generate.one_in(3) ? 2 : 1, false);
    const PlaceOptions options{.preempt = true};
    INFO(gang.text, "\nslack ", slack, ", strict ", strict);

    const Ids eligible = cluster.eligible(options);
    Ids uncovered = eligible;
    std::erase_if(uncovered, is_covered);
    const Outcome outcome = cluster.scheduler.place(gang.members, options);
    const bool broke_it = std::ranges::count_if(outcome.evicted, is_covered) > slack;
    if (strict || cluster.fits_without(uncovered, gang.containers)) REQUIRE_FALSE(broke_it);
    if (cluster.fits_without(strict ? uncovered : eligible, gang.containers))
      REQUIRE(outcome.placed());
    if (outcome.placed()) cluster.judge_victims(gang.containers, options, outcome);
    seen.count(cluster, outcome);
    seen.special += broke_it ? 1 : 0;
    cluster.follow(gang.containers, outcome);
  });
  CHECK(all.special > scaled(40));
}

TEST_CASE("a gang evicts only if it then fits, and nobody whom it could have spared") {
  besiege(120, false, [](FullCluster& cluster, Seen& seen) {
    const RandomGang gang =
        strong_gang(cluster, 2 + cluster.generate.below(2), cluster.generate.one_in(2));
    PlaceOptions options = cluster.some_options();
    if (cluster.generate.one_in(3)) options.within = cluster.generate.one_in(3) ? "zone" : "rack";
    INFO(gang.text, "\nwithin ", options.within);
    const Outcome outcome = cluster.scheduler.place(gang.members, options);
    const Ids eligible = cluster.eligible(options);
    if (outcome.placed()) {
      cluster.judge_victims(gang.containers, options, outcome);
    } else if (outcome.failure->why == Refusal::impossible) {
      REQUIRE_FALSE(cluster.fits_without_some(eligible, gang.containers, options.within));
    } else {
      REQUIRE_FALSE(cluster.fits_without(eligible, gang.containers, options.within));
    }
    seen.count(cluster, outcome);
    cluster.follow(gang.containers, outcome);
  });
}

}  // namespace
}  // namespace berth::test
