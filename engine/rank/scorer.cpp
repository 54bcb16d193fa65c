#include "scorer.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "arithmetic.hpp"
#include "table/index/topology.hpp"

namespace berth::engine {

void CountReader::bind(Evaluator& evaluator, const Snapshot& view, const Probe& probe,
                       const SpreadPlans& spreads) {
  const bool is_spread = probe.term.bounds == constraint::Bounds::spread;
  if (is_spread && spreads->at(probe.term.number).on_nodes) {
    evaluator.bind_for_spread(operand_, view, probe, spreads->at(probe.term.number));
  } else {
    evaluator.bind(operand_, view, probe);
  }
  planes_.clear();
  unsorted_.clear();
  collect(view, operand_.range().sum(), 1);
  collect(view, operand_.range().less(), -1);
  const std::size_t tiles = (table::extent_of(view, probe.scope) / tile_slots) + 1;
  sort_by_tile(tiles);
  if (probe.scope == table::node_scope) return;
  domains_.resize(tiles * tile_slots);
  for (std::size_t tile = 0; tile < tiles; ++tile) {
    read_indexes(view, tile, &domains_[tile * tile_slots]);
  }
}

void CountReader::collect(const Snapshot& view, const Counts& counts, std::int32_t sign) {
  for (const Index index : counts.ones) unsorted_.push_back({index, sign});
  if (counts.own) planes_.push_back({Plane(*counts.own), sign});
  for (const table::Cells cells : counts.cells) {
    if (is_paged(cells)) {
      planes_.push_back({Plane(view.get(paged_part(cells))), sign});
    } else {
      for_each_count(view, cells, [&](Index index, std::uint32_t count) {
        unsorted_.push_back({index, sign * static_cast<std::int32_t>(count)});
      });
    }
  }
}

// A counting sort. Each tile's end counts down to its start.
void CountReader::sort_by_tile(std::size_t tiles) {
  tile_starts_.assign(tiles + 1, 0);
  for (const Addend addend : unsorted_) {
    if (addend.index / tile_slots >= tiles) store::throw_damaged("a count is of no node or domain");
    ++tile_starts_[addend.index / tile_slots];
  }
  std::partial_sum(tile_starts_.begin(), tile_starts_.end(), tile_starts_.begin());
  addends_.resize(unsorted_.size());
  for (const Addend addend : unsorted_)
    addends_[--tile_starts_[addend.index / tile_slots]] = addend;
}

void CountReader::read_indexes(const Snapshot& view, std::size_t tile, std::int32_t* counts) const {
  const auto first = static_cast<Index>(tile * tile_slots);
  std::fill_n(counts, tile_slots, 0);
  for (const auto& [plane, sign] : planes_) {
    std::array<std::uint8_t, tile_slots> low;
    plane.read_low(view, first, low);
    arithmetic::add_bytes(counts, low.data(), sign);
    for (Index place = 0; plane.has_excess() && place < tile_slots; ++place) {
      if (low[place] != table::saturated) continue;
      counts[place] +=
          sign * static_cast<std::int32_t>(plane.count_at(view, first + place) - low[place]);
    }
  }
  for (std::size_t i = tile_starts_[tile]; i < tile_starts_[tile + 1]; ++i) {
    counts[addends_[i].index - first] += addends_[i].count;
  }
}

void CountReader::look_up_racks(const Snapshot& view, std::size_t tile, TileCounts& counts) const {
  const std::size_t family = element(view, table::slot_map()[&table::SlotMap::tile_family], tile);
  std::array<std::uint8_t, table::tile_groups> racks;
  view.get(table::slot_map()[&table::SlotMap::group_rack])
      .read(view, tile * racks.size(), racks.size(), racks.data());
  for (std::size_t group = 0; group < racks.size(); ++group) {
    std::fill_n(&counts[group * table::group_slots], table::group_slots,
                in_domain((family * table::family_racks) + racks[group]));
  }
}

void CountReader::look_up_domains(const Snapshot& view, std::size_t tile,
                                  TileCounts& counts) const {
  std::array<Index, tile_slots> domains;
  view.get(table::scope_record(operand_.probe().scope)[&table::ScopeRecord::domain_of_slot])
      .read(view, tile * tile_slots, tile_slots, domains.data());
  std::ranges::transform(domains, counts.begin(), [&](Index each) { return in_domain(each - 1); });
}

void CountReader::read(const Snapshot& view, std::size_t tile, TileCounts& counts) const {
  switch (operand_.probe().scope) {
    case table::node_scope:
      return read_indexes(view, tile, counts.data());
    case table::rack_scope:
      return look_up_racks(view, tile, counts);
    default:
      return look_up_domains(view, tile, counts);
  }
}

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
