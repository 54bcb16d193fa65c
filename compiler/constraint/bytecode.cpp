#include "bytecode.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <span>

#include "printer.hpp"

namespace berth::constraint {
namespace {

bool is_resource(const Tree& tree) {
  return tree.kind == Tree::Kind::term && tree.term.subject == Subject::resource;
}

// A group builds its answer in one register, and borrows the next for a part that is a group too.
class Assembler {
 public:
  Program run(const Tree& tree) && {
    compute(tree, 0);
    return std::move(program_);
  }

 private:
  void compute(const Tree& tree, std::uint16_t reg) {
    program_.registers = std::max(program_.registers, static_cast<std::uint16_t>(reg + 1));
    switch (tree.kind) {
      case Tree::Kind::term:
        if (is_resource(tree)) emit(Opcode::fill, reg, 1, tree);
        emit_term(is_resource(tree) ? Opcode::fit : Opcode::load, reg, tree);
        break;
      case Tree::Kind::all_of:
        compute_and(tree, reg);
        break;
      case Tree::Kind::any_of:
        compute_or(tree, reg);
        break;
      case Tree::Kind::not_all:
        compute_and(tree, reg);
        emit(Opcode::invert, reg, 0, tree);
        break;
    }
  }

  void compute_and(const Tree& tree, std::uint16_t reg) {
    if (tree.children.empty()) {
      emit(Opcode::fill, reg, 1, tree);
      return;
    }
    compute(tree.children.front(), reg);
    std::vector<std::size_t> skips;
    for (const auto& part : std::span(tree.children).subspan(1)) {
      skips.push_back(program_.code.size());
      emit(Opcode::skip_if_empty, reg, 0, tree);
      if (part.kind == Tree::Kind::term) {
        emit_term(is_resource(part) ? Opcode::fit : Opcode::and_term, reg, part);
      } else {
        compute_beside(Opcode::and_register, reg, part);
      }
    }
    const auto end = static_cast<std::uint32_t>(program_.code.size());
    for (const auto skip : skips) program_.code[skip].operand = end;
  }

  void compute_or(const Tree& tree, std::uint16_t reg) {
    if (tree.children.empty()) {
      emit(Opcode::fill, reg, 0, tree);
      return;
    }
    compute(tree.children.front(), reg);
    for (const auto& part : std::span(tree.children).subspan(1)) {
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
    emit(combine, reg, scratch, part);
  }

  void emit_term(Opcode opcode, std::uint16_t reg, const Tree& leaf) {
    const auto next = static_cast<std::uint32_t>(program_.terms.size());
    const auto [entry, is_new] = term_numbers_.try_emplace(leaf.term, next);
    if (is_new) program_.terms.push_back(leaf.term);
    emit(opcode, reg, entry->second, leaf);
  }

  void emit(Opcode opcode, std::uint16_t reg, std::uint32_t operand, const Tree& source) {
    program_.code.push_back({opcode, reg, operand, source.origin});
  }

  Program program_;
  std::map<Term, std::uint32_t> term_numbers_;
};

std::string instruction_text(const Program& program, const Instruction& instruction) {
  const auto x = instruction.operand;
  const auto line = [&](std::string_view mnemonic, const std::string& operand) {
    return fmt::format("{:<13} r{}{}{}", mnemonic, instruction.reg, operand.empty() ? "" : ", ",
                       operand);
  };
  switch (instruction.opcode) {
    case Opcode::fill:
      return line("fill", x == 1 ? "every node" : "no node");
    case Opcode::load:
      return line("load", to_text(program.terms[x]));
    case Opcode::and_term:
      return line("and_term", to_text(program.terms[x]));
    case Opcode::or_term:
      return line("or_term", to_text(program.terms[x]));
    case Opcode::fit:
      return line("fit", to_text(program.terms[x]));
    case Opcode::and_register:
      return line("and_register", fmt::format("r{}", x));
    case Opcode::or_register:
      return line("or_register", fmt::format("r{}", x));
    case Opcode::invert:
      return line("invert", "");
    case Opcode::skip_if_empty:
      break;
  }
  return line("skip_if_empty", x == program.code.size() ? "to the end" : fmt::format("to {}", x));
}

}  // namespace

Program assemble(const Tree& tree) {
  return Assembler().run(tree);
}

std::string listing(const Program& program) {
  std::string text;
  for (std::size_t i = 0; i < program.code.size(); ++i) {
    text += fmt::format("{:>3}  {}\n", i, instruction_text(program, program.code[i]));
  }
  return text;
}

}  // namespace berth::constraint
