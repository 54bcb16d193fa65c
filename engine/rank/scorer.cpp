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

std::span<float> Scorer::register_at(std::size_t number) {
  return {&registers_[number * tile_slots], width_};
}

template <class T>
const T* Scorer::chosen(const T* of_tile, std::array<T, most_gathered>& room) const {
  const std::size_t count = gathered_;
  if (count == 0) return of_tile + first_;
  if (static_cast<const void*>(of_tile) == Workspace::zeros.data()) return of_tile;
#pragma GCC unroll 4
  for (std::size_t i = 0; i < count; ++i) room[i] = of_tile[places_[i]];
  return room.data();
}

const Word* Scorer::chosen_bits(const Word* of_tile) {
  for (std::size_t i = 0; i < gathered_; ++i) {
    assign_bit(holding_.data(), i, has_bit({of_tile, tile_words}, places_[i]));
  }
  return gathered_ == 0 ? of_tile + (first_ / 64) : holding_.data();
}

void Scorer::execute(const ScoreBinding& binding, std::size_t tile,
                     const score::Instruction& instruction) {
  const Snapshot& view = *binding.view_;
  const std::uint32_t operand = instruction.operand;
  const std::span values = register_at(instruction.reg);
  const auto scan = [&](const auto& array, std::size_t depth, const auto& kernel) {
    workspace_->scan(view, array, tile * tile_slots, tile_slots, kernel, depth);
  };
  switch (instruction.opcode) {
    case score::Opcode::free:
      return scan(binding.resources_[operand].free, 0, [&](const std::int64_t* free) {
        scan(binding.resources_[operand].scattered, 1, [&](const std::int64_t* scattered) {
          arithmetic::load_amounts(values, chosen(free, amounts_[0]),
                                   chosen(scattered, amounts_[1]), instruction);
        });
      });
    case score::Opcode::capacity:
      return scan(binding.resources_[operand].narrow_capacity, 0, [&](const std::uint32_t* bits) {
        arithmetic::compute(values, reinterpret_cast<const float*>(chosen(bits, capacities_)),
                            instruction);
      });
    case score::Opcode::count: {
      alignas(store::cache_line_bytes) TileCounts counts;
      binding.counts_[operand].read(view, tile, counts);
      return arithmetic::load_counts(values, chosen(counts.data(), counts_), instruction);
    }
    case score::Opcode::holds:
      return arithmetic::load_bits(values, chosen_bits(&binding.tests_[operand][tile * tile_words]),
                                   instruction);
    default:
      const bool is_binary = instruction.opcode >= score::Opcode::add;
      return arithmetic::compute(values, (is_binary ? register_at(operand) : values).data(),
                                 instruction);
  }
}

std::span<const float> Scorer::compute(const ScoreBinding& binding, std::size_t tile) {
  const ScorePlan& plan = *binding.plan_;
  if (!workspace_) workspace_ = std::make_unique<Workspace>();
  registers_.resize(std::max(registers_.size(), plan.registers * tile_slots));
  workspace_->validated([&] {
    for (const score::Instruction& instruction : plan.code) execute(binding, tile, instruction);
  });
  arithmetic::make_finite(register_at(0));
  return register_at(0);
}

std::span<const float> Scorer::run(const ScoreBinding& binding, std::size_t tile,
                                   std::size_t first_word, std::size_t words) {
  gathered_ = 0;
  first_ = first_word * 64;
  width_ = words * 64;
  return compute(binding, tile);
}

std::optional<float> Scorer::keep_highest(const ScoreBinding& binding, std::size_t tile, Word* bits,
                                          float least) {
  const auto& code = binding.plan_->code;
  if (code.size() == 1 && code[0].opcode == score::Opcode::holds) {
    return keep_better_side(code[0], &binding.tests_[0][tile * tile_words], bits, least);
  }
  const std::span nodes(bits, tile_words);
  if (count_bits(nodes) > most_gathered) return keep_best(run(binding, tile), bits, least);

  std::size_t count = 0;
  for_each_bit(nodes, [&](Index place) { places_[count++] = static_cast<std::uint16_t>(place); });
  gathered_ = count;
  width_ = (count + 63) / 64 * 64;
  std::array<Word, most_gathered / 64> kept{};
  std::fill_n(kept.begin(), count / 64, ~Word{0});
  if (count % 64 != 0) kept[count / 64] = (Word{1} << (count % 64)) - 1;
  const auto highest =
      count == 0 ? std::nullopt : keep_best(compute(binding, tile), kept.data(), least);
  std::ranges::fill(nodes, 0);
  for_each_bit(kept, [&](Index nth) { assign_bit(bits, places_[nth], true); });
  return highest;
}

}  // namespace berth::engine
