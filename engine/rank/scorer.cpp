#include "scorer.hpp"

#include <algorithm>
#include <array>

#include "arithmetic.hpp"

namespace berth::engine {
namespace {

// For a score that has one value where a test holds and another where it does not.
std::optional<float> keep_better_side(const score::Instruction& instruction, const Word* holding,
                                      Word* bits, float least) {
  const float where_true = instruction.scale + instruction.shift;
  const bool false_is_better = where_true < instruction.shift;
  std::array<Word, tile_words> better;
  kernels::intersect(better.data(), bits, holding, 1, false_is_better);
  const bool has_better = any_bit(better) && where_true != instruction.shift;
  if (has_better) std::ranges::copy(better, bits);
  const float value = has_better == false_is_better ? instruction.shift : where_true;
  if (value >= least) return value;
  std::fill_n(bits, tile_words, 0);
  return std::nullopt;
}

}  // namespace

void ScoreBinding::bind(Evaluator& evaluator, const Snapshot& view, const ScorePlan& plan) {
  view_ = &view;
  plan_ = &plan;
  resources_.clear();
  for (const HashedKey& name : plan.resources) {
    const auto found = table::resource_index().find(view, name.get());
    resources_.push_back(found ? view.get(found) : table::ResourceRecord{});
  }
  counts_.resize(std::max(counts_.size(), plan.counts.size()));
  for (std::size_t i = 0; i < plan.counts.size(); ++i) {
    counts_[i].bind(evaluator, view, plan.counts[i], plan.spreads);
  }
  tests_.resize(std::max(tests_.size(), plan.tests.size()));
  for (std::size_t i = 0; i < plan.tests.size(); ++i) {
    evaluator.bind(test_, view, plan.tests[i]);
    evaluator.scan(test_, tests_[i]);
  }
}

Scorer& Scorer::of_this_thread() {
  thread_local const auto scorer = std::make_unique<Scorer>();
  return *scorer;
}

void Scorer::execute(const ScoreBinding& binding, std::size_t tile,
                     const score::Instruction& instruction) {
  const Snapshot& view = *binding.view_;
  const std::uint32_t operand = instruction.operand;
  const std::span values = register_at(instruction.reg);
  const auto scan = [&](const auto& array, std::size_t depth, const auto& kernel) {
    workspace_.scan(view, array, tile * tile_slots, tile_slots, kernel, depth);
  };
  switch (instruction.opcode) {
    case score::Opcode::free:
      return scan(binding.resources_[operand].free, 0, [&](const std::int64_t* free) {
        scan(binding.resources_[operand].scattered, 1, [&](const std::int64_t* scattered) {
          arithmetic::load_amounts(values, free, scattered, instruction);
        });
      });
    case score::Opcode::capacity:
      return scan(binding.resources_[operand].narrow_capacity, 0, [&](const std::uint32_t* bits) {
        arithmetic::compute(values, reinterpret_cast<const float*>(bits), instruction);
      });
    case score::Opcode::count: {
      alignas(store::cache_line_bytes) TileCounts counts;
      binding.counts_[operand].read(view, tile, counts);
      return arithmetic::load_counts(values, counts.data(), instruction);
    }
    case score::Opcode::holds:
      return arithmetic::load_bits(values, &binding.tests_[operand][tile * tile_words],
                                   instruction);
    default:
      const bool is_binary = instruction.opcode >= score::Opcode::add;
      return arithmetic::compute(values, (is_binary ? register_at(operand) : values).data(),
                                 instruction);
  }
}

std::span<const float> Scorer::run(const ScoreBinding& binding, std::size_t tile) {
  const ScorePlan& plan = *binding.plan_;

  registers_.resize(std::max(registers_.size(), plan.registers * tile_slots));
  workspace_.validated([&] {
    for (const score::Instruction& instruction : plan.code) execute(binding, tile, instruction);
  });
  arithmetic::make_finite(register_at(0));
  return register_at(0);
}

std::optional<float> Scorer::keep_highest(const ScoreBinding& binding, std::size_t tile, Word* bits,
                                          float least) {
  const auto& code = binding.plan_->code;
  if (code.size() == 1 && code[0].opcode == score::Opcode::holds) {
    return keep_better_side(code[0], &binding.tests_[0][tile * tile_words], bits, least);
  }
  const auto scores = run(binding, tile);
  const float highest = arithmetic::highest(scores, bits);
  if (highest >= least && arithmetic::keep_from(bits, scores, highest)) return highest;
  std::fill_n(bits, tile_words, 0);
  return std::nullopt;
}

}  // namespace berth::engine
