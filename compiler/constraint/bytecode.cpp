#include "bytecode.hpp"

#include <fmt/core.h>

#include "printer.hpp"

namespace berth::constraint {
namespace {

bool is_resource(const Tree& tree) {
  return tree.kind == Tree::Kind::term && tree.term.subject == Subject::resource;
}

// Numbers come before texts, since they are quicker to compare and usually differ.
struct TermOrder {
  bool operator()(const Term& left, const Term& right) const {
    const auto numbers = [](const Term& term) {
      return std::tuple(term.subject, term.bounds, term.min, term.max, term.name.size());
    };
    const auto order = numbers(left) <=> numbers(right);
    return std::is_neq(order) ? std::is_lt(order) : left < right;
  }
};

// A group builds its answer in one register, and borrows the next for a part that is a group too.
class Assembler {
 public:
  Assembler(Program& program, std::size_t parts) : program_(program), terms_(program.terms, parts) {
    program_.code.reserve(program_.code.size() + (2 * parts) + 1);
    program_.required.reserve(parts);
  }

  void require(std::span<const Conjunct> parts) {
    program_.code.empty() ? compute_and(parts, 0) : narrow(parts, 0);
  }

 private:
  void compute(const Tree& tree, std::uint16_t reg) {
    const bool was_required = is_required_;
    is_required_ &= tree.kind == Tree::Kind::term || tree.kind == Tree::Kind::all_of;
    program_.registers = std::max(program_.registers, static_cast<std::uint16_t>(reg + 1));
    if (tree.kind == Tree::Kind::term) {
      if (is_resource(tree)) emit(Opcode::fill, reg, 1);
      emit_term(is_resource(tree) ? Opcode::fit : Opcode::load, reg, tree);
    } else if (tree.kind == Tree::Kind::any_of) {
      compute_or(tree, reg);
    } else {
      compute_and(std::span(tree.children), reg);
      if (tree.kind == Tree::Kind::not_all) emit(Opcode::invert, reg, 0);
    }
    is_required_ = was_required;
  }

  template <class Part>
  void compute_and(std::span<Part> parts, std::uint16_t reg) {
    if (parts.empty()) return emit(Opcode::fill, reg, 1);
    compute(parts.front(), reg);
    narrow(parts.subspan(1), reg);
  }

  // Until the end is known, each skip's operand is the skip before it.
  template <class Part>
  void narrow(std::span<Part> parts, std::uint16_t reg) {
    std::uint32_t skip = 0;
    for (const Tree& part : parts) {
      emit(Opcode::skip_if_empty, reg, std::exchange(skip, next_address()));
      if (part.kind == Tree::Kind::term) {
        emit_term(is_resource(part) ? Opcode::fit : Opcode::and_term, reg, part);
      } else {
        compute_beside(Opcode::and_register, reg, part);
      }
    }
    while (skip != 0) skip = std::exchange(program_.code[skip].operand, next_address());
  }

  void compute_or(const Tree& tree, std::uint16_t reg) {
    if (tree.children.empty()) return emit(Opcode::fill, reg, 0);
    compute(tree.children.front(), reg);
    for (const Tree& part : std::span(tree.children).subspan(1)) {
      if (part.kind == Tree::Kind::term && !is_resource(part)) {
        emit_term(Opcode::or_term, reg, part);
      } else {
        compute_beside(Opcode::or_register, reg, part);
      }
    }
  }

  void compute_beside(Opcode combine, std::uint16_t reg, const Tree& part) {
    const auto scratch = static_cast<std::uint16_t>(reg + 1);
    compute(part, scratch);
    emit(combine, reg, scratch);
  }

  void emit_term(Opcode opcode, std::uint16_t reg, const Tree& leaf) {
    emit(opcode, reg, terms_.number_of(leaf.term));
    if (is_required_) program_.required.push_back(program_.code.back().operand);
  }

  void emit(Opcode opcode, std::uint16_t reg, std::uint32_t operand) {
    program_.code.push_back({opcode, reg, operand});
  }

  [[nodiscard]] std::uint32_t next_address() const {
    return static_cast<std::uint32_t>(program_.code.size());
  }

  Program& program_;
  Numbering<Term, TermOrder> terms_;
  bool is_required_ = true;  // It holds while all that encloses this part is an AND.
};

std::string operand_text(const Program& program, Opcode opcode, std::uint32_t x) {
  if (opcode == Opcode::invert) return "";
  if (opcode == Opcode::fill) return x == 1 ? ", every node" : ", no node";
  if (opcode == Opcode::and_register || opcode == Opcode::or_register)
    return fmt::format(", r{}", x);
  if (opcode != Opcode::skip_if_empty) return ", " + to_text(program.terms[x].get());
  return x == program.code.size() ? ", to the end" : fmt::format(", to {}", x);
}

}  // namespace

Program assemble(const Tree& tree) {
  Program program;
  const Conjunct whole = tree;
  extend(program, {&whole, 1});
  return program;
}

void extend(Program& program, std::span<const Conjunct> parts) {
  Assembler(program, parts.size()).require(parts);
}

std::string listing(const Program& program) {
  // These are in the order of the enumerators.
  constexpr std::array mnemonics{"fill",         "load",        "and_term", "or_term",      "fit",
                                 "and_register", "or_register", "invert",   "skip_if_empty"};
  std::string text;
  for (std::size_t i = 0; i < program.code.size(); ++i) {
    const auto [opcode, reg, operand] = program.code[i];
    text += fmt::format("{:>3}  {:<13} r{}{}\n", i, mnemonics.at(static_cast<std::size_t>(opcode)),
                        reg, operand_text(program, opcode, operand));
  }
  return text;
}

}  // namespace berth::constraint
