#include "scorer.hpp"

#include <cmath>
#include <numeric>

#include "table/index/resources.hpp"

namespace berth::engine {

void CountReader::bind(Evaluator& evaluator, const Snapshot& view, const Probe& probe,
                       const SpreadPlans& spreads) {
  const bool is_spread = probe.term.bounds == constraint::Bounds::spread;
  if (is_spread && spreads->at(probe.term.number).on_nodes) {
    evaluator.bind_for_spread(operand_, view, probe, spreads->at(probe.term.number));
  } else {
    evaluator.bind(operand_, view, probe);
  }
  const std::size_t tiles = (table::extent_of(view, probe.scope) / tile_slots) + 1;
  operand_.range().take_apart(view);
  sort_by_tile(operand_.range().addends(view), tiles);
  if (probe.scope == table::node_scope) return;
  domains_.resize(tiles * tile_slots);
  for (std::size_t tile = 0; tile < tiles; ++tile) {
    read_indexes(view, tile, &domains_[tile * tile_slots]);
  }
}

// This is a counting sort, in which each tile's end counts down to its start.
void CountReader::sort_by_tile(std::span<const Addend> unsorted, std::size_t tiles) {
  tile_starts_.assign(tiles + 1, 0);
  for (const Addend addend : unsorted) {
    if (addend.index / tile_slots >= tiles) store::throw_damaged("a count is of no node or domain");
    ++tile_starts_[addend.index / tile_slots];
  }
  std::partial_sum(tile_starts_.begin(), tile_starts_.end(), tile_starts_.begin());
  addends_.resize(unsorted.size());
  for (const Addend addend : unsorted) addends_[--tile_starts_[addend.index / tile_slots]] = addend;
}

void CountReader::read_indexes(const Snapshot& view, std::size_t tile, std::int32_t* counts) const {
  const auto first = static_cast<Index>(tile * tile_slots);
  std::fill_n(counts, tile_slots, 0);
  const auto add = [&](const Plane& plane, std::int32_t sign) {
    std::array<std::uint8_t, tile_slots> low;
    plane.read_low(view, first, low);
    arithmetic::kernels->add_bytes(counts, low.data(), sign);
    for (Index place = 0; plane.has_excess() && place < tile_slots; ++place) {
      if (low[place] != table::saturated) continue;
      counts[place] +=
          sign * static_cast<std::int32_t>(plane.count_at(view, first + place) - low[place]);
    }
  };
  for (const Plane& plane : operand_.range().planes()) add(plane, 1);
  if (const auto& less = operand_.range().less_plane()) add(*less, -1);
  for (std::size_t i = tile_starts_[tile]; i < tile_starts_[tile + 1]; ++i) {
    counts[addends_[i].index - first] += addends_[i].count;
  }
}

void CountReader::read(const Snapshot& view, std::size_t tile, TileCounts& counts) const {
  const Scope scope = operand_.probe().scope;
  if (scope == table::node_scope) return read_indexes(view, tile, counts.data());
  if (scope == table::rack_scope) {
    const Index family = element(view, table::slot_map()[&table::SlotMap::tile_family], tile);
    std::array<std::uint8_t, table::tile_groups> racks;
    view.get(table::slot_map()[&table::SlotMap::group_rack])
        .read(view, tile * racks.size(), racks.size(), racks.data());
    for (std::size_t group = 0; group < racks.size(); ++group) {
      std::fill_n(&counts[group * table::group_slots], table::group_slots,
                  in_domain((family * table::family_racks) + racks[group]));
    }
    return;
  }
  std::array<Index, tile_slots> domains;
  view.get(table::scope_record(scope)[&table::ScopeRecord::domain_of_slot])
      .read(view, tile * tile_slots, tile_slots, domains.data());
  std::ranges::transform(domains, counts.begin(), [&](Index each) { return in_domain(each - 1); });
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
  for (std::size_t i = 0; i < plan.tests.size(); ++i)
    evaluator.scan(view, plan.tests[i], tests_[i]);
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
  std::optional<float> most;
  for_each_used_tile(passing, [&](std::size_t tile, const Word* bits) {
    const float here = arithmetic::kernels->highest(run({load, code_.end()}, tile, bits), bits);
    most = std::max(most.value_or(here), here);
  });
  *load = {.reg = highest.reg, .shift = (most.value_or(0) * highest.scale) + highest.shift};
  code_.erase(load + 1, code_.end());
}

// A pass carries out instructions for some groups of one tile, in a thread's working memory.
struct ScoreBinding::Pass {
  [[nodiscard]] arithmetic::Register register_at(std::size_t number) const {
    return {.values = registers + (number * tile_slots), .groups = groups};
  }

  template <class Kernel>
  void scan_free(std::uint32_t resource, const Kernel& kernel) const {
    const table::ResourceRecord& record = binding.resources_[resource];
    const std::size_t first = tile * tile_slots;
    workspace.scan(view, record.free, first, tile_slots, [&](const std::int64_t* free) {
      const auto with = [&](const std::int64_t* more) { kernel(arithmetic::Amounts{free, more}); };
      if (record.scattered.capacity == 0) return with(nullptr);
      workspace.scan(view, record.scattered, first, tile_slots, with, 1);
    });
  }

  template <class Kernel>
  void scan_capacity(std::uint32_t resource, const Kernel& kernel) const {
    const auto as_floats = [&](const auto* bits) { kernel(reinterpret_cast<const float*>(bits)); };
    workspace.scan(view, binding.resources_[resource].narrow_capacity, tile * tile_slots,
                   tile_slots, as_floats, 2);
  }

  // Returns how many of the first instructions it carried out.
  [[nodiscard]] std::size_t execute(std::span<const Instruction> code) const {
    const arithmetic::Kernels& kernel = *arithmetic::kernels;
    const Instruction& first = code[0];
    const arithmetic::Register target = register_at(first.reg);
    if (opens_with_fraction(code)) {
      scan_free(first.operand, [&](arithmetic::Amounts amounts) {
        scan_capacity(code[1].operand, [&](const float* capacities) {
          kernel.load_fraction(target, amounts, capacities, first, code[2]);
        });
      });
      return 3;
    }
    if (first.opcode == Opcode::free) {
      scan_free(first.operand, [&](auto amounts) { kernel.load_amounts(target, amounts, first); });
    } else if (first.opcode == Opcode::capacity) {
      scan_capacity(first.operand, [&](const float* each) { kernel.compute(target, each, first); });
    } else if (first.opcode == Opcode::count) {
      alignas(store::cache_line_bytes) TileCounts counts;
      binding.counts_[first.operand].read(view, tile, counts);
      kernel.load_counts(target, counts.data(), first);
    } else if (first.opcode == Opcode::holds) {
      kernel.load_bits(target, &binding.tests_[first.operand][tile * tile_words], first);
    } else {
      const auto operand = first.opcode >= Opcode::add ? register_at(first.operand) : target;
      kernel.compute(target, operand.values, first);
    }
    return 1;
  }

  const ScoreBinding& binding;
  std::size_t tile;
  std::uint64_t groups;
  Workspace& workspace;
  float* registers;
  const Snapshot& view = *binding.view_;
};

arithmetic::Register ScoreBinding::run(std::span<const Instruction> code, std::size_t tile,
                                       const Word* bits) const {
  using Memory = std::pair<Workspace, std::vector<float, CacheAligned<float>>>;
  thread_local const auto memory = std::make_unique<Memory>();
  auto& [workspace, registers] = *memory;
  registers.resize(std::max(registers.size(), plan_->registers * tile_slots));
  const Pass pass{*this, tile, arithmetic::kernels->groups_of(bits), workspace, registers.data()};
  workspace.validated([&] {
    for (std::span rest = code; !rest.empty();) rest = rest.subspan(pass.execute(rest));
  });
  return pass.register_at(code[0].reg);
}

arithmetic::Register ScoreBinding::scores(std::size_t tile, const Word* bits) const {
  const arithmetic::Register result = run(code_, tile, bits);
  arithmetic::kernels->make_finite(result);
  return result;
}

float ScoreBinding::keep_highest(std::size_t tile, Word* bits) const {
  std::array<Word, tile_words> above{};
  if (is_one_test(code_)) {
    const auto [low, high] = std::minmax({code_[0].shift, code_[0].scale + code_[0].shift});
    split(tile, low, bits, above.data());
    if (!any_bit(above)) return low;
    std::ranges::copy(above, bits);
    return high;
  }
  const arithmetic::Register result = run(code_, tile, bits);
  const float most = arithmetic::kernels->highest(result, bits);
  arithmetic::kernels->split(result, most, bits, above.data());
  return most;
}

void ScoreBinding::split(std::size_t tile, float level, Word* bits, Word* above) const {
  if (!is_one_test(code_))
    return arithmetic::kernels->split(run(code_, tile, bits), level, bits, above);
  const float where_false = code_[0].shift;
  const float where_true = code_[0].scale + where_false;
  const Word* holding = &tests_[0][tile * tile_words];
  for (std::size_t word = 0; word < tile_words; ++word) {
    const auto where = [&](bool if_true, bool if_false) {
      return bits[word] & ((if_true ? holding[word] : 0) | (if_false ? ~holding[word] : 0));
    };
    above[word] |= where(where_true > level, where_false > level);
    bits[word] = where(where_true == level, where_false == level);
  }
}

}  // namespace berth::engine
