#include "scorer.hpp"

#include <cmath>
#include <numeric>

#include "table/index/resources.hpp"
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

// This is a counting sort, in which each tile's end counts down to its start.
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
    arithmetic::kernels->add_bytes(counts, low.data(), sign);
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

using score::Instruction;
using score::Opcode;

bool is_plain(const Instruction& instruction) {
  return instruction.scale == 1 && instruction.shift == 0;
}

// Appends an instruction. One that adds a constant goes into the instruction before, as the
// assembler does with the constants that it knows, and where that rounds no differently.
void append(std::vector<Instruction>& code, const Instruction& next) {
  const std::size_t size = code.size();
  if (next.opcode != Opcode::add || size < 2 || code[size - 1].opcode != Opcode::zero ||
      std::abs(code[size - 2].scale) != 1 || code[size - 2].shift != 0) {
    return code.push_back(next);
  }
  code[size - 2].shift = code[size - 1].shift;
  code.back() = next;
  code.back().opcode = Opcode::keep;
  if (is_plain(next)) code.pop_back();
}

Instruction as_constant(Instruction need, std::string_view resource, const Resources& needs) {
  const auto found = needs.find(resource);
  const float amount = found == needs.end() ? 0 : table::narrow(found->second.thousandths());
  return {.opcode = Opcode::zero, .reg = need.reg, .shift = (amount * need.scale) + need.shift};
}

// Nearly every score divides what is free, or would be left, by a capacity.
bool opens_with_fraction(std::span<const Instruction> code) {
  return code.size() >= 3 && code[0].opcode == Opcode::free && code[1].opcode == Opcode::capacity &&
         is_plain(code[1]) && code[2].opcode == Opcode::divide && code[2].reg == code[0].reg;
}

// A lone preference has one value where its test holds and another where it does not, so its
// nodes are sorted by their bits alone.
bool is_one_test(std::span<const Instruction> code) {
  return code.size() == 1 && code[0].opcode == Opcode::holds;
}

}  // namespace

void ScoreBinding::bind(Evaluator& evaluator, const Snapshot& view, const ScorePlan& plan,
                        const Resources& needs, const Bitmap& passing) {
  view_ = &view;
  plan_ = &plan;
  resources_.clear();
  for (const HashedKey& name : plan.resources)
    resources_.push_back(resource_named(view, name.get()));
  counts_.resize(std::max(counts_.size(), plan.counts.size()));
  for (std::size_t i = 0; i < plan.counts.size(); ++i) {
    counts_[i].bind(evaluator, view, plan.counts[i], plan.spreads);
  }
  tests_.resize(std::max(tests_.size(), plan.tests.size()));
  for (std::size_t i = 0; i < plan.tests.size(); ++i) {
    evaluator.bind(test_, view, plan.tests[i]);
    evaluator.scan(test_, tests_[i]);
  }
  code_.clear();
  for (const Instruction& each : plan.code) {
    if (each.opcode == Opcode::highest) {
      fold_highest(each, passing);
    } else if (each.opcode == Opcode::need) {
      append(code_, as_constant(each, plan.resources[each.operand].get().text, needs));
    } else {
      append(code_, each);
    }
  }
}

// The argument is the code since the last load of its register. It runs now, and its result stays.
void ScoreBinding::fold_highest(const Instruction& highest, const Bitmap& passing) {
  auto load = code_.end() - 1;
  while (load->reg != highest.reg || load->opcode > Opcode::holds) --load;
  const float value = Scorer::of_this_thread().highest_of(*this, {load, code_.end()}, passing);
  *load = {.reg = highest.reg, .shift = (value * highest.scale) + highest.shift};
  code_.erase(load + 1, code_.end());
}

Scorer& Scorer::of_this_thread() {
  thread_local const auto scorer = std::make_unique<Scorer>();
  return *scorer;
}

template <class Kernel>
void Scorer::scan_free(Step step, std::uint32_t resource, const Kernel& kernel) {
  const Snapshot& view = *step.binding.view_;
  const table::ResourceRecord& record = step.binding.resources_[resource];
  const std::size_t first = step.tile * tile_slots;
  workspace_.scan(view, record.free, first, tile_slots, [&](const std::int64_t* free) {
    if (record.scattered.capacity == 0) return kernel(arithmetic::Amounts{free, nullptr});
    const auto with_scattered = [&](const std::int64_t* more) {
      kernel(arithmetic::Amounts{free, more});
    };
    workspace_.scan(view, record.scattered, first, tile_slots, with_scattered, 1);
  });
}

template <class Kernel>
void Scorer::scan_capacity(Step step, std::uint32_t resource, const Kernel& kernel) {
  const auto as_floats = [&](const std::uint32_t* bits) {
    kernel(reinterpret_cast<const float*>(bits));
  };
  workspace_.scan(*step.binding.view_, step.binding.resources_[resource].narrow_capacity,
                  step.tile * tile_slots, tile_slots, as_floats, 2);
}

std::size_t Scorer::execute(Step step, std::span<const Instruction> code) {
  const Instruction& first = code[0];
  const arithmetic::Register target{.values = register_at(first.reg), .groups = step.groups};
  if (opens_with_fraction(code)) {
    scan_free(step, first.operand, [&](arithmetic::Amounts amounts) {
      scan_capacity(step, code[1].operand, [&](const float* capacities) {
        arithmetic::kernels->load_fraction(target, amounts, capacities, first, code[2]);
      });
    });
    return 3;
  }
  if (first.opcode == Opcode::free) {
    scan_free(step, first.operand, [&](arithmetic::Amounts each) {
      arithmetic::kernels->load_amounts(target, each, first);
    });
  } else if (first.opcode == Opcode::capacity) {
    scan_capacity(step, first.operand,
                  [&](const float* each) { arithmetic::kernels->compute(target, each, first); });
  } else if (first.opcode == Opcode::count) {
    alignas(store::cache_line_bytes) TileCounts counts;
    step.binding.counts_[first.operand].read(*step.binding.view_, step.tile, counts);
    arithmetic::kernels->load_counts(target, counts.data(), first);
  } else if (first.opcode == Opcode::holds) {
    arithmetic::kernels->load_bits(
        target, &step.binding.tests_[first.operand][step.tile * tile_words], first);
  } else {
    arithmetic::kernels->compute(
        target, register_at(first.opcode >= Opcode::add ? first.operand : first.reg), first);
  }
  return 1;
}

arithmetic::Register Scorer::run(const ScoreBinding& binding, std::span<const Instruction> code,
                                 std::size_t tile, const Word* bits) {
  const Step step{.binding = binding, .tile = tile, .groups = arithmetic::kernels->groups_of(bits)};
  registers_.resize(std::max(registers_.size(), binding.plan_->registers * tile_slots));
  workspace_.validated([&] {
    for (std::span rest = code; !rest.empty();) rest = rest.subspan(execute(step, rest));
  });
  return {.values = register_at(code[0].reg), .groups = step.groups};
}

float Scorer::highest_of(const ScoreBinding& binding, std::span<const Instruction> code,
                         const Bitmap& nodes) {
  std::optional<float> most;
  for (std::size_t tile = 0; tile < nodes.size() / tile_words; ++tile) {
    const Word* bits = &nodes[tile * tile_words];
    if (!any_bit({bits, tile_words})) continue;
    most = std::max(
        most, std::optional(arithmetic::kernels->highest(run(binding, code, tile, bits), bits)));
  }
  return most.value_or(0);
}

arithmetic::Register Scorer::scores(const ScoreBinding& binding, std::size_t tile,
                                    const Word* bits) {
  const arithmetic::Register result = run(binding, binding.code_, tile, bits);
  arithmetic::kernels->make_finite(result);
  return result;
}

float Scorer::keep_highest(const ScoreBinding& binding, std::size_t tile, Word* bits) {
  std::array<Word, tile_words> above{};
  if (is_one_test(binding.code_)) {
    const float where_false = binding.code_[0].shift;
    const float where_true = binding.code_[0].scale + where_false;
    split(binding, tile, std::min(where_false, where_true), bits, above.data());
    if (!any_bit(above)) return std::min(where_false, where_true);
    std::ranges::copy(above, bits);
    return std::max(where_false, where_true);
  }
  const arithmetic::Register result = run(binding, binding.code_, tile, bits);
  const float most = arithmetic::kernels->highest(result, bits);
  arithmetic::kernels->split(result, most, bits, above.data());
  return most;
}

void Scorer::split(const ScoreBinding& binding, std::size_t tile, float level, Word* bits,
                   Word* above) {
  if (!is_one_test(binding.code_))
    return arithmetic::kernels->split(run(binding, binding.code_, tile, bits), level, bits, above);
  const float where_false = binding.code_[0].shift;
  const float where_true = binding.code_[0].scale + where_false;
  const Word* holding = &binding.tests_[0][tile * tile_words];
  for (std::size_t word = 0; word < tile_words; ++word) {
    const auto where = [&](bool if_true, bool if_false) {
      return bits[word] & ((if_true ? holding[word] : 0) | (if_false ? ~holding[word] : 0));
    };
    above[word] |= where(where_true > level, where_false > level);
    bits[word] = where(where_true == level, where_false == level);
  }
}

}  // namespace berth::engine
