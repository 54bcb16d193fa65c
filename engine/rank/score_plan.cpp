#include "score_plan.hpp"

#include <utility>

namespace berth::engine {

ScorePlan::ScorePlan(const score::Formula& formula, Levels levels, SpreadPlans its_spreads)
    : spreads(std::move(its_spreads)) {
  score::Program program = assemble(formula);
  code = std::move(program.code);
  registers = program.registers;
  for (const std::string& name : program.resources) resources.emplace_back(name);
  for (const Term& term : program.counts) counts.emplace_back(term, levels);
  for (const Tree& tree : program.tests) tests.emplace_back(tree, levels);
}

}  // namespace berth::engine
