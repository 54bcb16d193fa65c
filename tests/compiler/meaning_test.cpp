// Each stage of the compiler keeps a tree's meaning. The vocabulary is tiny, so that terms often
// share a column and the optimiser has work to do.

#include <doctest/doctest.h>
#include <rapidcheck.h>

#include <bitset>

#include "constraint/bytecode.hpp"
#include "constraint/expression_parser.hpp"
#include "constraint/optimiser.hpp"
#include "constraint/printer.hpp"
#include "names.hpp"
#include "support/property.hpp"

using namespace berth::constraint;
using berth::test::check_property;

namespace {

// Few enough that a register is often empty, and skips are taken.
using Nodes = std::bitset<4>;

// An imaginary cluster: every count is a hash of what is counted and where.
class Cluster {
 public:
  explicit Cluster(unsigned seed) : seed_(std::to_string(seed)) {}

  [[nodiscard]] Nodes where(const Term& term) const {
    Nodes nodes;
    for (std::size_t node = 0; node < nodes.size(); ++node) nodes[node] = holds(term, node);
    return nodes;
  }

  [[nodiscard]] Nodes where(const Tree& tree) const {
    if (tree.kind == Tree::Kind::term) return where(tree.term);
    Nodes all = Nodes().set();
    Nodes any;
    for (const auto& child : tree.children) {
      const auto nodes = where(child);
      all &= nodes;
      any |= nodes;
    }
    if (tree.kind == Tree::Kind::any_of) return any;
    return tree.kind == Tree::Kind::all_of ? all : ~all;
  }

  [[nodiscard]] Nodes where(const Program& program) const {
    std::vector<Nodes> registers(program.registers, Nodes(0b0101));
    for (std::size_t next = 0; next < program.code.size();) {
      const auto& instruction = program.code[next++];
      const auto x = instruction.operand;
      Nodes& r = registers.at(instruction.reg);
      switch (instruction.opcode) {
        case Opcode::fill:
          r = x == 1 ? Nodes().set() : Nodes();
          break;
        case Opcode::load:
          r = where(program.terms.at(x));
          break;
        case Opcode::and_term:
        case Opcode::fit:
          r &= where(program.terms.at(x));
          break;
        case Opcode::or_term:
          r |= where(program.terms.at(x));
          break;
        case Opcode::and_register:
          r &= registers.at(x);
          break;
        case Opcode::or_register:
          r |= registers.at(x);
          break;
        case Opcode::invert:
          r.flip();
          break;
        case Opcode::skip_if_empty:
          if (r.none()) next = x;
          break;
      }
    }
    return registers.at(0);
  }

 private:
  [[nodiscard]] bool holds(const Term& term, std::size_t node) const {
    if (term.scope == "zone" && node == 0) return false;  // it has no zone
    const auto column = term.scope + target_text(term) + std::to_string(node);
    if (term.subject == Subject::resource) return draw(column, 5) - 1 >= term.min;
    std::int64_t count = term.subject == Subject::tag ? draw(column, 4) : 0;
    for (const auto& value : term.values) count += draw(column + value, 2);
    const auto newcomer = term.bounds == Bounds::at_most ? 1 : 0;
    return term.min <= count && count + newcomer <= term.max;
  }

  [[nodiscard]] std::int64_t draw(const std::string& what, std::size_t outcomes) const {
    return static_cast<std::int64_t>(std::hash<std::string>()(what + seed_) % outcomes);
  }

  std::string seed_;
};

// Whether a tree keeps to what an expression can say.
enum class Vocabulary : std::uint8_t { expressions, everything };

template <class Value>
Value one_of(std::vector<Value> values) {
  return *rc::gen::elementOf(std::move(values));
}

int below(int limit) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(0, limit));
}

Term any_term(Vocabulary vocabulary) {
  const bool anything = vocabulary == Vocabulary::everything;
  if (anything && below(10) == 0) {
    return {.subject = Subject::resource, .name = "cpu", .min = below(3)};
  }
  Term term{.scope = one_of<std::string>({"node", "node", "rack", "zone"})};
  if (below(2) == 0) {
    term.subject = Subject::label;
    term.name = one_of<std::string>({"k", "k", "l"});
    term.values = {std::to_string(below(3)), std::to_string(below(3))};
    berth::sort_unique(term.values);
    if (below(2) == 0) term.min = term.max = 0;
    return term;
  }
  term.name = "t";
  term.space = below(4) == 0 ? Namespace::all : Namespace::self;
  term.bounds = below(6) == 0 ? Bounds::at_most : Bounds::fixed;
  term.min = term.bounds == Bounds::fixed ? below(3) : 0;
  term.max = below(3) == 0 ? unbounded : term.min + below(3) - (anything ? below(2) : 0);
  return term;
}

Tree any_tree(Vocabulary vocabulary, int depth) {
  const bool anything = vocabulary == Vocabulary::everything;
  Tree tree{.kind = below(2) == 0 ? Tree::Kind::all_of : Tree::Kind::any_of};
  if (anything && below(5) == 0) tree.kind = Tree::Kind::not_all;
  for (int parts = anything ? below(6) : 1 + below(5); parts > 0; --parts) {
    const bool is_leaf = depth == 0 || below(3) > 0;
    tree.children.push_back(is_leaf ? leaf(any_term(vocabulary)) : any_tree(vocabulary, depth - 1));
  }
  return tree;
}

}  // namespace

TEST_CASE("optimising and assembling keep a tree's meaning") {
  check_property([] {
    const auto tree = any_tree(Vocabulary::everything, 2);
    RC_LOG() << to_text(tree);
    const auto optimised = optimise(tree);
    const auto plain_program = assemble(tree);
    const auto program = assemble(optimised);
    for (unsigned seed = 0; seed < 4; ++seed) {
      const Cluster cluster(seed + 4 * below(1000));
      const auto expected = cluster.where(tree);
      RC_ASSERT(cluster.where(optimised) == expected);
      RC_ASSERT(cluster.where(plain_program) == expected);
      RC_ASSERT(cluster.where(program) == expected);
    }
  });
}

TEST_CASE("printing and parsing keep a tree's meaning") {
  const std::vector<std::string> levels{"zone"};
  check_property([&levels] {
    const auto tree = any_tree(Vocabulary::expressions, 2);
    RC_LOG() << to_text(tree);
    const auto parsed = parse_expression(to_text(tree), {.levels = levels}).tree;
    const Cluster cluster(below(1000));
    RC_ASSERT(cluster.where(parsed) == cluster.where(tree));
    const auto canonical = to_text(parsed);
    RC_ASSERT(to_text(parse_expression(canonical, {.levels = levels}).tree) == canonical);
  });
}
