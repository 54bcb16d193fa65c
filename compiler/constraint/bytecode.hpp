#pragma once

// A program is flat, and its registers have a bit for each node. Register 0 ends with the answer.

#include "tree.hpp"

namespace berth::constraint {

// `r` is the instruction's register, and `x` its operand.
enum class Opcode : std::uint8_t {
  fill,           // r = every node if x is 1, no node if x is 0
  load,           // r = terms[x]
  and_term,       // r &= terms[x]
  or_term,        // r |= terms[x]
  fit,            // r &= terms[x], a resource, looking only at the nodes still in r
  and_register,   // r &= register x
  or_register,    // r |= register x
  invert,         // r = ~r
  skip_if_empty,  // if r has no node, go forward to instruction x
};

struct Instruction {
  Opcode opcode = Opcode::fill;
  std::uint16_t reg = 0;
  std::uint32_t operand = 0;
};
static_assert(sizeof(Instruction) == 8);

// A program's terms stay in the trees that it was made from.
struct Program {
  std::vector<Instruction> code{};
  std::vector<std::reference_wrapper<const Term>> terms{};
  std::vector<std::uint32_t> required{};  // These terms are parts of the top-level AND.
  std::uint16_t registers = 1;
};

using Conjunct = std::reference_wrapper<const Tree>;

// Both compile trees as they are: optimise them first.
Program assemble(const Tree& tree);
Program assemble(Tree&& tree) = delete;
// Makes the program, which may be empty, require these too.
void extend(Program& program, std::span<const Conjunct> parts);

std::string listing(const Program& program);

// Numbers the distinct operands of a program, in the order of their first use. It only refers to
// them.
template <class Item, class Less = std::less<>>
class Numbering {
 public:
  using Items = std::vector<std::reference_wrapper<const Item>>;

  // New items go at the end of `items`. Those that it has already are not looked at.
  Numbering(Items& items, std::size_t expected) : items_(items) {
    items_.reserve(items_.size() + expected);
    by_value_.reserve(expected);
  }

  std::uint32_t number_of(const Item& item) {
    const auto item_at = [&](std::uint32_t number) -> const Item& { return items_[number]; };
    const auto place = std::ranges::lower_bound(by_value_, item, Less(), item_at);
    if (place != by_value_.end() && !Less()(item, item_at(*place))) return *place;
    items_.emplace_back(item);
    return *by_value_.insert(place, static_cast<std::uint32_t>(items_.size() - 1));
  }

 private:
  Items& items_;
  std::vector<std::uint32_t> by_value_;
};

}  // namespace berth::constraint
