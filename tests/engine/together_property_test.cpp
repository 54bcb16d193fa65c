// Holds `within`, `compact`, `min_count` and a tie by `bootstrap` to brute force.

#include <doctest/doctest.h>

#include <algorithm>
#include <functional>
#include <numeric>

#include "random_gang.hpp"
#include "support/scale.hpp"

namespace berth::test::together_property_test {
namespace {

using Containers = std::vector<reference::Request>;
using Counts = std::vector<std::size_t>;  // by member

// One random question, on a small random cluster.
struct Round {
  Mirror& mirror;
  Generator& generate;
  Scheduler& scheduler;

  [[nodiscard]] const reference::Cluster& model() const { return mirror.model(); }

  [[nodiscard]] std::string some_scope() const {
    return generate.pick(std::vector<std::string>{"node", "rack", "rack", "zone"});
  }

  [[nodiscard]] bool fits(const Containers& gang, const std::string& within = {}) const {
    if (within.empty() || gang.empty()) return has_valid_gang(model(), gang);
    return std::ranges::any_of(domains_of(model(), within), [&](const auto& domain) {
      return has_valid_gang(model(), gang, &domain.second);
    });
  }

  // Whether the gang is valid on the nodes that it was given.
  [[nodiscard]] bool is_valid(Containers gang, const Outcome& outcome,
                              const std::string& within = {}) const {
    REQUIRE(outcome.allocations.size() == gang.size());
    for (std::size_t i = 0; i < gang.size(); ++i) {
      if (!gang[i].node.empty() && gang[i].node != outcome.allocations[i].node) return false;
      gang[i].node = outcome.allocations[i].node;
    }
    return fits(gang, within);
  }
};

struct Tally {
  unsigned placed = 0;
  unsigned refused = 0;
  unsigned special = 0;  // the rounds that got to what the test is about

  void count(const Outcome& outcome) {
    if (!outcome.placed()) REQUIRE(outcome.failure->why == Refusal::impossible);
    ++(outcome.placed() ? placed : refused);
  }
};

Tally play(const std::function<void(const Round&, Tally&)>& round) {
  Tally tally;
  for (unsigned seed = 0; seed < scaled(150); ++seed) {
    CAPTURE(seed);
    Mirror mirror;
    Generator generate(mirror, seed,
                       {.nodes = 3 + static_cast<int>(seed % 4),
                        .racks = 3,
                        .shelves = 2,
                        .tags = {"a", "b"},
                        .bounds = {0, 1, 1, 2, 2, 3},
                        .rarity = 10,
                        .has_taints = seed % 2 == 0});
    mirror.put_level("zone");
    mirror.put_application("app1", {"prod"});
    generate.add_nodes();
    Scheduler scheduler(mirror.table(), {.threads = 1, .seed = seed});
    for (int turn = 0; turn < 16; ++turn) {
      INFO("turn ", turn, "\n", mirror.text());
      round({mirror, generate, scheduler}, tally);
      generate.change();
    }
  }
  CHECK(tally.placed > scaled(200));
  CHECK(tally.refused > scaled(200));
  return tally;
}

TEST_CASE("a gang is placed within a domain exactly when some domain holds it") {
  const Tally seen = play([](const Round& round, Tally& tally) {
    const auto gang = random_gang(round.generate, round.scheduler, 1 + round.generate.below(4));
    const std::string scope = round.some_scope();
    INFO("within ", scope, gang.text);
    const Outcome outcome = round.scheduler.place(gang.members, {.dry_run = true, .within = scope});
    REQUIRE(outcome.placed() == round.fits(gang.containers, scope));
    tally.count(outcome);
    if (outcome.placed()) REQUIRE(round.is_valid(gang.containers, outcome, scope));
    if (!outcome.placed() && round.fits(gang.containers)) ++tally.special;
  });
  CHECK(seen.special > scaled(50));
}

TEST_CASE("a gang that is tied by bootstrap is placed exactly when a valid one exists") {
  const Tally seen = play([](const Round& round, Tally& tally) {
    using reference::Expression;
    const Expression tie{.kind = Expression::Kind::in,
                         .scope = round.some_scope(),
                         .targets = {{.space = reference::Target::Space::all, .tag = "job"}}};
    const auto gang = random_gang(round.generate, round.scheduler, 2 + round.generate.below(3),
                                  [&](reference::Request& request) {
                                    request.tags.insert("job");
                                    request.bootstrap = true;
                                    auto parts = request.expression.conjuncts();
                                    parts.push_back(tie);
                                    request.expression = {.parts = parts};
                                  });
    INFO(gang.text);
    const Outcome outcome = round.scheduler.place(gang.members, {.dry_run = true});
    REQUIRE(outcome.placed() == round.fits(gang.containers));
    tally.count(outcome);
    if (outcome.placed()) REQUIRE(round.is_valid(gang.containers, outcome, tie.scope));
    if (outcome.explanation().find("the roomiest") != std::string::npos) ++tally.special;
  });
  CHECK(seen.special > scaled(50));
}

TEST_CASE("compact refuses nothing, and takes one domain of the first scope that has one") {
  const Tally seen = play([](const Round& round, Tally& tally) {
    const auto gang = random_gang(round.generate, round.scheduler, 2 + round.generate.below(3));
    const std::vector<std::string> scopes = {"node", "rack", "zone"};
    INFO(gang.text);
    const Outcome outcome =
        round.scheduler.place(gang.members, {.dry_run = true, .compact = scopes});
    REQUIRE(outcome.placed() == round.fits(gang.containers));
    tally.count(outcome);
    if (!outcome.placed()) return;
    const auto first = std::ranges::find_if(
        scopes, [&](const std::string& scope) { return round.fits(gang.containers, scope); });
    REQUIRE(round.is_valid(gang.containers, outcome, first == scopes.end() ? "" : *first));
    if (first != scopes.begin()) ++tally.special;
  });
  CHECK(seen.special > scaled(50));
}

Containers with_counts(const RandomGang& gang, const Counts& counts) {
  Containers containers;
  std::size_t first = 0;
  for (std::size_t member = 0; member < counts.size(); ++member) {
    containers.insert(containers.end(), counts[member], gang.containers[first]);
    first += gang.members[member].count;
  }
  return containers;
}

// The greatest that fit, with the first member counting for the most.
std::optional<Counts> best_counts(const Round& round, const RandomGang& gang,
                                  const std::string& within, Counts counts = {}) {
  if (counts.size() == gang.members.size()) {
    return round.fits(with_counts(gang, counts), within) ? std::optional(counts) : std::nullopt;
  }
  const Member& member = gang.members[counts.size()];
  for (counts.push_back(member.count + 1); counts.back()-- > *member.min_count;) {
    if (auto found = best_counts(round, gang, within, counts)) return found;
  }
  return std::nullopt;
}

// Each id starts with the index of its member.
Counts counts_in(const Outcome& outcome, std::size_t members) {
  Counts counts(members);
  for (const Allocation& each : outcome.allocations) {
    const std::size_t member = each.id[0] - '0';
    REQUIRE(each.id == std::to_string(member) + "-" + std::to_string(counts[member]++));
  }
  return counts;
}

TEST_CASE("with min_count, as many are placed as fit") {
  const Tally seen = play([](const Round& round, Tally& tally) {
    auto gang = random_gang(round.generate, round.scheduler, 2 + round.generate.below(3));
    for (std::size_t i = 0; i < gang.members.size(); ++i) {
      Member& member = gang.members[i];
      member.min_count = member.count - round.generate.below(member.count + 1);
      gang.text += "\nat least " + std::to_string(*member.min_count);
      while (member.ids.size() < member.count) {
        member.ids.push_back(std::to_string(i) + "-" + std::to_string(member.ids.size()));
      }
    }
    PlaceOptions options{.dry_run = true};
    if (round.generate.one_in(2)) options.within = round.some_scope();
    if (round.generate.one_in(3)) options.compact = {"rack"};
    INFO("within ", options.within, gang.text);
    const Outcome outcome = round.scheduler.place(gang.members, options);
    const auto best = best_counts(round, gang, options.within);
    REQUIRE(outcome.placed() == best.has_value());
    tally.count(outcome);
    if (!best) return;
    REQUIRE(counts_in(outcome, gang.members.size()) == *best);
    REQUIRE(round.is_valid(with_counts(gang, *best), outcome, options.within));
    const std::size_t placed = std::reduce(best->begin(), best->end());
    if (placed > 0 && placed < gang.containers.size()) ++tally.special;
  });
  CHECK(seen.special > scaled(50));
}

}  // namespace
}  // namespace berth::test::together_property_test
