#include <berth/compile.hpp>

#include "constraint/selector_parser.hpp"
#include "fuzz.hpp"

using namespace berth::constraint;
using namespace berth::fuzz;

namespace {

// The term as a selector string.
std::string requirement(const Term& term) {
  if (term.subject == Subject::label_key) return (wants_none(term) ? "!" : "") + term.name;
  if (term.subject == Subject::label_above) return term.name + '>' + std::to_string(term.number);
  if (term.subject == Subject::label_below) return term.name + '<' + std::to_string(term.number);
  auto text = term.name + (wants_none(term) ? " notin (" : " in (");
  for (const auto& value : term.values) text += value + ',';
  text.back() = ')';
  return text;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const auto text = as_text(data, size);
  if (!unless_refused([&] { return berth::compile_selector(text); })) return 0;
  const auto tree = parse_selector(text);
  for_each_leaf(tree, [](const Tree& part) {
    if (part.term.subject == Subject::node_name) return;  // a string cannot say it
    const auto again = conjuncts(parse_selector(requirement(part.term)));
    require(again.size() == 1 && again.front().term == part.term, "a term reads back the same");
  });
  return 0;
}
