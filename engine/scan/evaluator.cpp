#include "evaluator.hpp"

namespace berth::engine {

using constraint::Instruction;
using constraint::Opcode;

namespace {

// `seen` is working memory.
bool spans_domains(const Snapshot& view, const Bitmap& slots, Scope scope, std::int64_t wanted,
                   Bitmap& seen) {
  const std::size_t extent = table::extent_of(view, scope);
  if (std::cmp_less(extent, wanted)) return false;
  seen.assign((extent / 64) + 1, 0);
  for (Slot slot = next_bit(slots); slot != table::nowhere; slot = next_bit(slots, slot + 1)) {
    const Index domain = table::index_in(view, scope, slot);
    if (domain >= extent || has_bit(seen, domain)) continue;
    if (--wanted == 0) return true;
    assign_bit(seen.data(), domain, true);
  }
  return false;
}

}  // namespace

void Evaluator::bind(Binding& binding, const Snapshot& view, const Plan& plan,
                     const Region* region) {
  binding.view_ = &view;
  binding.region_ = region;
  binding.plan_ = &plan;
  binding.tiles_ = table::tile_count(view);
  if (binding.operands_.size() < plan.probes.size()) binding.operands_.resize(plan.probes.size());
  for (std::size_t i = 0; i < plan.probes.size(); ++i) {
    const Probe& probe = plan.probes[i];
    bind(binding.operands_[i], view, probe);
    if (probe.term.bounds == constraint::Bounds::spread) {
      const std::int64_t least = least_for_spread(binding, i, plan.spreads->at(probe.term.number));
      binding.operands_[i].set_bounds(0, least + probe.term.max);
    }
  }
}

void Evaluator::reserve(const Snapshot& view, const Plan& plan) {
  for (const Probe& probe : plan.probes) {
    for (const auto& selection : probe.selections) counter_.reserve(view, selection, probe.scope);
  }
}

void Evaluator::bind_for_spread(Operand& operand, const Snapshot& view, const Probe& probe,
                                const SpreadPlan& spread) {
  bind(operand, view, probe);
  bind(eligibility_, view, *spread.eligible);
  find_eligible(operand, view, spread);
}

// Most nodes are usually eligible, so all are counted and this takes away the rest.
void Evaluator::find_eligible(Operand& operand, const Snapshot& view, const SpreadPlan& spread) {
  scan(eligibility_, eligible_);
  if (!spread.on_nodes) return;
  read_present_nodes(view, ineligible_);
  combine(eligible_, ineligible_, Combine::intersect);
  subtract(ineligible_, eligible_);
  if (!any_bit(ineligible_)) return;
  bind(on_nodes_, view, *spread.on_nodes);
  on_nodes_.set_bounds(1, constraint::unbounded);
  narrow(view, on_nodes_, ineligible_);
  for_each_bit(ineligible_, [&](Slot slot) {
    const Index domain = table::index_in(view, operand.probe().scope, slot);
    if (domain != table::nowhere) operand.leave_out(domain, *on_nodes_.observe(view, slot));
  });
}

// The least count cannot rise above that of a domain which no container will join.
void Evaluator::bind_spread_at_loosest(Operand& operand, const Snapshot& view, const Probe& probe,
                                       const SpreadPlan& spread, const Region& region) {
  bind_for_spread(operand, view, probe, spread);
  subtract(eligible_, region.widened_to(view, probe.scope));
  const auto least = least_count(view, operand, eligible_);
  operand.set_bounds(0, least ? *least + probe.term.max : constraint::unbounded);
}

// The binding's operands must be bound up to and including `number`, which is the spread's.
std::int64_t Evaluator::least_for_spread(Binding& binding, std::size_t number,
                                         const SpreadPlan& spread) {
  const Snapshot& view = binding.view();
  Operand& operand = binding.operands_[number];
  const Plan& eligible = *spread.eligible;
  // The eligible nodes' plan is often how the binding's own begins, and so is bound already.
  const bool is_bound = binding.plan().first() == spread.eligible;
  if (!is_bound) bind(eligibility_, view, eligible);
  if (!spread.on_nodes && spread.min_domains == 1 &&
      some_node_sees_floor(operand, eligible, is_bound ? binding : eligibility_)) {
    return operand.floor_of_counts();
  }
  if (is_bound) bind(eligibility_, view, eligible);
  find_eligible(operand, view, spread);
  const bool has_enough =
      spread.min_domains == 1 ||
      spans_domains(view, eligible_, operand.probe().scope, spread.min_domains, domains_);
  return has_enough ? least_count(view, operand, eligible_).value_or(0) : 0;
}

// Looks for a node that passes the plan and sees the floor. It tries few, so false proves nothing.
bool Evaluator::some_node_sees_floor(const Operand& operand, const Plan& plan,
                                     const Binding& binding) {
  constexpr std::size_t most_observed = 24;
  constexpr std::size_t most_tested = 5;
  const std::int64_t floor = operand.floor_of_counts();
  const std::size_t slots = binding.tiles() * tile_slots;
  for (std::size_t i = 0, tested = 0; slots > 0 && i < most_observed && tested < most_tested; ++i) {
    const auto slot = static_cast<Slot>(((mix(i) >> 32) * slots) >> 32);
    if (operand.observe(binding.view(), slot) != floor) continue;
    if (holds(plan, binding, slot)) return true;
    ++tested;
  }
  return false;
}

bool Evaluator::holds(const Binding& binding, Slot slot) {
  return (binding.region_ == nullptr || binding.region_->has(slot)) &&
         holds(binding.plan(), binding, slot);
}

// The plan's probes must be the first of the binding's.
bool Evaluator::holds(const Plan& plan, const Binding& binding, Slot slot) {
  if (flags_.size() < plan.registers) flags_.resize(plan.registers);
  for (std::size_t next = 0; next < plan.code.size();) {
    const Instruction instruction = plan.code[next++];
    const std::uint32_t operand = instruction.operand;
    const auto term = [&] { return binding.operands_[operand].holds(binding.view(), slot); };
    bool flag = flags_[instruction.reg] != 0;
    switch (instruction.opcode) {
      case Opcode::fill:
        flag = operand != 0;
        break;
      case Opcode::load:
        flag = term();
        break;
      case Opcode::and_term:
      case Opcode::fit:
        flag = flag && term();
        break;
      case Opcode::or_term:
        flag = flag || term();
        break;
      case Opcode::and_register:
        flag = flag && flags_[operand] != 0;
        break;
      case Opcode::or_register:
        flag = flag || flags_[operand] != 0;
        break;
      case Opcode::invert:
        flag = !flag;
        break;
      case Opcode::skip_if_empty:
        if (!flag) next = operand;
        break;
    }
    flags_[instruction.reg] = flag ? 1 : 0;
  }
  return flags_[0] != 0;
}

void Evaluator::prepare(Binding& binding) {
  for (Operand& operand : binding.operands()) operand.prepare(binding.view(), *workspace_);
}

// Most programs open with `load`, `skip_if_empty` and `and_term` on two stored bitmaps: the nodes
// that are schedulable, and an affinity. This runs the three in one pass, or returns false.
bool Evaluator::load_and_intersect(const Binding& binding, std::size_t load, Window window,
                                   Word* bits) {
  const auto code = std::span(binding.plan().code).subspan(load);
  if (code.size() < 3 || code[1].opcode != Opcode::skip_if_empty ||
      code[2].opcode != Opcode::and_term || code[1].reg != code[0].reg ||
      code[2].reg != code[0].reg) {
    return false;
  }
  const StoredBits* first = binding.operands_[code[0].operand].stored_bits();
  const StoredBits* second = binding.operands_[code[2].operand].stored_bits();
  if (first == nullptr || second == nullptr || first->inverted) return false;
  const auto scan = [&](const StoredBits& source, std::size_t depth, const auto& kernel) {
    source.plane.scan_present(binding.view(), window, *workspace_, kernel, depth);
  };
  scan(*first, 0, [&](const Word* left) {
    scan(*second, 1, [&](const Word* right) {
      kernels->intersect(bits, left, right, window.tiles, second->inverted);
    });
  });
  return true;
}

void Evaluator::execute(const Binding& binding, Window window, Word* answer) {
  const auto& code = binding.plan().code;
  const auto bits_of = [&](std::size_t number) {
    return number == 0 ? answer : &registers_[(number - 1) * block_words];
  };
  for (std::size_t next = 0; next < code.size();) {
    const Instruction instruction = code[next++];
    const std::uint32_t operand = instruction.operand;
    Word* bits = bits_of(instruction.reg);
    const auto term = [&](Combine mode) {
      binding.operands_[operand].apply(binding.view(), window, mode, bits, *workspace_);
    };
    switch (instruction.opcode) {
      case Opcode::fill:
        fill(bits, window, operand != 0);
        break;
      case Opcode::load:
        if (load_and_intersect(binding, next - 1, window, bits)) {
          next += 2;
        } else {
          term(Combine::assign);
        }
        break;
      case Opcode::and_term:
      case Opcode::fit:
        term(Combine::intersect);
        break;
      case Opcode::or_term:
        term(Combine::unite);
        break;
      case Opcode::and_register:
        kernels->combine(bits, bits_of(operand), window.tiles, Combine::intersect, false);
        break;
      case Opcode::or_register:
        kernels->combine(bits, bits_of(operand), window.tiles, Combine::unite, false);
        break;
      case Opcode::invert:
        kernels->combine(bits, bits, window.tiles, Combine::assign, true);
        break;
      case Opcode::skip_if_empty:
        if (!any_bit({bits, window.words()})) next = operand;
        break;
    }
  }
}

// With a region, the program runs only on the runs of tiles that have some of it.
void Evaluator::scan(const Binding& binding, Window window, Word* bits) {
  const std::size_t words = (binding.plan().registers - 1) * block_words;
  if (registers_.size() < words) registers_.resize(words);
  if (binding.region_ == nullptr)
    return workspace_->validated([&] { execute(binding, window, bits); });
  const std::span inside(&binding.region_->bits()[window.first_word()], window.words());
  const auto has_some = [&](std::size_t tile) {
    return tile < window.tiles && any_bit(inside.subspan(tile * tile_words, tile_words));
  };
  for (std::size_t first = 0, end = 0; first < window.tiles; first = ++end) {
    while (has_some(end)) ++end;
    if (end == first) continue;
    const Window run{.first_tile = window.first_tile + first, .tiles = end - first};
    workspace_->validated([&] { execute(binding, run, bits + (first * tile_words)); });
  }
  kernels->combine(bits, inside.data(), window.tiles, Combine::intersect, false);
}

void Evaluator::scan(Binding& binding, Bitmap& bits) {
  // A rack's nodes may each be in a tile of their own, so they are quicker to test one by one.
  constexpr std::size_t few_nodes = 128;
  if (binding.region_ != nullptr && binding.region_->slots().size() <= few_nodes) {
    bits.assign(binding.tiles() * tile_words, 0);
    for (const Slot slot : binding.region_->slots()) {
      assign_bit(bits.data(), slot, holds(binding, slot));
    }
    return;
  }
  prepare(binding);
  bits.resize(binding.tiles() * tile_words);
  for_each_window(0, binding.tiles(),
                  [&](Window window) { scan(binding, window, &bits[window.first_word()]); });
}

bool Evaluator::holds_anywhere(const Snapshot& view, const Plan& plan) {
  bind(once_, view, plan);
  prepare(once_);
  alignas(store::cache_line_bytes) std::array<Word, block_words> bits;
  for (std::size_t first = 0; first < once_.tiles();) {
    const Window window = Window::within(first, std::min(once_.tiles(), (4 * first) + 1));
    scan(once_, window, bits.data());
    if (any_bit({bits.data(), window.words()})) return true;
    first = window.end_tile();
  }
  return false;
}

void Evaluator::narrow(const Snapshot& view, Operand& operand, Window window, Word* bits) {
  operand.prepare(view, *workspace_);
  std::array<Word, block_words> before;
  std::copy_n(bits, window.words(), before.data());
  workspace_->validated([&] {
    if (workspace_->copying) std::copy_n(before.data(), window.words(), bits);
    operand.apply(view, window, Combine::intersect, bits, *workspace_);
  });
}

void Evaluator::narrow(const Snapshot& view, Operand& operand, Bitmap& bits) {
  for_each_window(0, bits.size() / tile_words, [&](Window window) {
    narrow(view, operand, window, &bits[window.first_word()]);
  });
}

void Evaluator::limit_copies(const Snapshot& view, const Operand& resource, Portion portion,
                             std::size_t tile, const Word* bits, Copies& copies) {
  const Copies before = copies;
  workspace_->validated([&] {
    if (workspace_->copying) copies = before;
    resource.limit_copies(view, portion, tile, bits, copies, *workspace_);
  });
}

// Returns the least count that any of `slots` sees. It takes any survivor and keeps only the nodes
// that beat it, so few are looked at alone. It overwrites `slots` and the operand's bounds.
std::optional<std::int64_t> Evaluator::least_count(const Snapshot& view, Operand& operand,
                                                   Bitmap& slots) {
  const Slot first = next_bit(slots);
  if (first == table::nowhere) return std::nullopt;
  const std::int64_t floor = operand.floor_of_counts();
  std::optional<std::int64_t> least = operand.observe(view, first);
  operand.set_bounds(0, least ? *least - 1 : constraint::unbounded);
  for_each_window(0, slots.size() / tile_words, [&](Window window) {
    const std::span bits = part_of(slots, window);
    while (least != floor && any_bit(bits)) {
      narrow(view, operand, window, bits.data());
      if (!any_bit(bits)) return;
      least = operand.observe(view, window.first_index() + next_bit(bits));
      operand.set_bounds(0, *least - 1);
    }
  });
  return least;
}

void read_present_nodes(const Snapshot& view, Bitmap& bits) {
  bits.resize(table::tile_count(view) * tile_words);
  view.get(table::slot_map()[&table::SlotMap::taken_slots])
      .read(view, 0, bits.size() * sizeof(Word), reinterpret_cast<std::uint8_t*>(bits.data()));
}

Bitmap present_nodes(const Snapshot& view) {
  Bitmap bits;
  read_present_nodes(view, bits);
  return bits;
}

}  // namespace berth::engine
