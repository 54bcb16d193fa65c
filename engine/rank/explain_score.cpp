#include "explain_score.hpp"

#include <unordered_set>
#include <utility>

#include "score/parser.hpp"
#include "scorer.hpp"

namespace berth::engine {
namespace {

// The whole, the terms that it adds up, and what they read.
std::vector<score::Formula> parts_to_show(const score::Formula& whole) {
  std::vector<score::Formula> shown = {whole};
  if (whole.kind == score::Kind::sum) {
    for (score::Formula part : whole.parts) {
      const bool is_subtracted = std::exchange(part.inverse, false);
      shown.push_back(is_subtracted ? apply(score::Kind::negate, part) : part);
    }
  }
  for_each_input(whole, [&](const score::Formula& input) {
    if (input.kind != score::Kind::number) shown.push_back(input);
  });
  return shown;
}

}  // namespace

std::vector<ScoreTerm> explain_score(Evaluator& evaluator, const Snapshot& view, const Query& query,
                                     Slot slot) {
  const Merged& merged = query.merged();
  if (!merged.score) return {};
  // The same shape twice: as the request says it, and as it is run.
  const auto written = parts_to_show(
      score::parse_score(merged.score->canonical, {.levels = query.policies().levels}).formula);
  const auto resolved = parts_to_show(merged.score->formula);
  std::vector<ScoreTerm> terms;
  std::unordered_set<std::string> seen;
  ScoreBinding binding;

  for (std::size_t i = 0; i < written.size(); ++i) {
    std::string text = to_text(written[i]);
    if (!seen.insert(text).second) continue;
    const ScorePlan plan = query.plan_of(resolved.at(i));
    binding.bind(evaluator, view, plan);
    const float value = Scorer::of_this_thread().run(binding, slot / tile_slots)[slot % tile_slots];
    terms.push_back({.text = std::move(text), .value = value + 0.0F});  // never -0
  }
  return terms;
}

}  // namespace berth::engine
