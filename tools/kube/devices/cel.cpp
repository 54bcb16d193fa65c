#include "cel.hpp"

#include <fmt/core.h>
#include <re2/re2.h>

#include "constraint/scanner.hpp"

namespace berth::kube::cel {
namespace {

constexpr std::size_t most_bytes = 10 << 10;  // This is the API server's limit too.
constexpr std::size_t most_depth = 100;
constexpr std::size_t most_pattern_size = 10'000;  // It is in RE2's instructions, for all.
// A function costs 1, and 1 for each byte that it is given. A pattern multiplies that by its size.
constexpr std::size_t most_cost = 1'000'000;

constexpr Alphabet name_characters('0', ":;<=>?@[\\]^`{|}~");

// ---- Running

struct Run {
  const Device& device;
  std::vector<Value> bound{};  // These are the values of `cel.bind`, outermost first.
  std::size_t cost = 0;
};
using Term = std::function<Value(Run&)>;

Term constant(Value value) {
  return [value = std::move(value)](Run&) { return value; };
}

// Returns a Fault unless the value is a bool.
Value as_condition(Value value) {
  if (std::holds_alternative<bool>(value) || std::holds_alternative<Fault>(value)) return value;
  return Fault{"a condition is not a bool"};
}

Term applied(std::function<Value(Operands)> apply, std::vector<Term> terms, std::size_t weight) {
  return [apply = std::move(apply), terms = std::move(terms), weight](Run& run) -> Value {
    std::vector<Value> operands;
    for (const Term& term : terms) {
      const Value& operand = operands.emplace_back(term(run));
      if (std::holds_alternative<Fault>(operand)) return operand;
      const auto* text = std::get_if<std::string>(&operand);
      const auto* version = std::get_if<SemanticVersion>(&operand);
      if (version != nullptr) text = &version->text;
      run.cost += weight * (1 + (text != nullptr ? text->size() : 0));
      if (run.cost > most_cost)
        throw Error(ErrorCode::limit, fmt::format("it costs over {} steps", most_cost));
    }
    try {
      return apply(operands);
    } catch (const std::bad_variant_access&) {
      return Fault{"no such overload: an operand has the wrong type"};
    }
  };
}

// An operand that is `decisive` decides, even after one that has failed.
Term junction(std::vector<Term> terms, bool decisive) {
  return [terms = std::move(terms), decisive](Run& run) {
    Value result = !decisive;
    for (const Term& term : terms) {
      Value value = as_condition(term(run));
      const auto* flag = std::get_if<bool>(&value);
      if (flag != nullptr && *flag == decisive) return value;
      if (flag == nullptr && std::holds_alternative<bool>(result)) result = std::move(value);
    }
    return result;
  };
}

// ---- Parsing

class Parser {
 public:
  explicit Parser(std::string_view text) : in_("selector", text, name_characters) {}

  Term whole() {
    if (in_.rest().size() > most_bytes) in_.fail_past_limit(in_.rest(), most_bytes, "bytes");
    Term term = expression();
    if (!in_.at_end()) in_.fail_expecting("an operator that Berth knows");
    return term;
  }

 private:
  // Each link of a chain such as `a.b.c` nests the term before it, as a bracket does.
  void descend() {
    if (++depth_ > most_depth) in_.fail_past_limit(in_.rest(), most_depth, "levels");
  }

  void skip_comments() {
    while (in_.next_is("//")) in_.accept(in_.rest().substr(0, in_.rest().find('\n')));
  }

  Term call(const std::string& name, std::vector<Term> operands) {
    const Function* function = find_function(name, operands.size());
    if (function == nullptr) in_.fail(in_.rest(), "Berth does not know this use of " + quote(name));
    return applied(function->apply, std::move(operands), 1);
  }

  // Adds the expressions up to the closing bracket.
  std::vector<Term> listed(std::string_view closing, std::vector<Term> terms) {
    for (skip_comments(); !in_.accept(closing); skip_comments()) {
      terms.push_back(expression());
      if (!in_.next_is(closing)) in_.expect(",", quote(closing));
    }
    return terms;
  }

  Term closed_by(std::string_view closing) {
    Term term = expression();
    in_.expect(closing, quote(closing));
    return term;
  }

  Term expression() {
    const std::size_t outer = depth_;
    descend();
    Term term = joined("||");
    if (in_.accept("?")) {
      Term if_true = closed_by(":");
      term = [test = std::move(term), if_true, if_false = expression()](Run& run) {
        Value value = as_condition(test(run));
        if (const auto* flag = std::get_if<bool>(&value)) return (*flag ? if_true : if_false)(run);
        return value;
      };
    }
    depth_ = outer;
    return term;
  }

  Term joined(std::string_view symbol) {
    std::vector<Term> terms;
    do {
      const std::size_t outer = depth_;
      terms.push_back(symbol == "||" ? joined("&&") : relation());
      depth_ = outer;
    } while (in_.accept(symbol));
    return terms.size() == 1 ? std::move(terms[0]) : junction(std::move(terms), symbol == "||");
  }

  Term relation() {
    Term left = unary();
    for (const char* symbol : {"==", "!=", "<=", ">=", "<", ">"}) {
      if (in_.accept(symbol)) return call(symbol, {left, unary()});
    }
    if (constraint::Scanner ahead = in_; ahead.accept_word() != "in") return left;
    in_.accept_word();
    if (!in_.accept("[")) return call("in", {left, unary()});
    Term term = call("in []", listed("]", {left}));
    skip_comments();
    return term;
  }

  Term unary() {
    skip_comments();
    if (!in_.accept("!")) return member(primary(), false);
    descend();
    return call("!", {unary()});
  }

  // Within `has(...)`, the last field is tested and not read.
  Term member(Term term, bool is_tested) {
    for (skip_comments(); in_.next_is("[") || in_.next_is("."); skip_comments()) {
      descend();
      if (in_.accept("[")) {
        term = call("[]", {term, closed_by("]")});
      } else if (in_.accept(".?")) {
        const Term key = constant(name());
        in_.expect(".orValue(", "'.orValue('");
        term = call(".?", listed(")", {term, key}));
      } else if (const std::string field = (in_.accept("."), name()); in_.accept("(")) {
        term = field == "matches" ? pattern(term) : call('.' + field, listed(")", {term}));
      } else if (is_tested && in_.accept(")")) {
        return call("has()", {term, constant(field)});
      } else {
        term = call("[]", {term, constant(field)});
      }
    }
    if (is_tested) in_.fail_expecting("a field to test");
    return term;
  }

  Term pattern(const Term& subject) {
    RE2::Options options(RE2::Quiet);
    options.set_max_mem(256 << 10);
    const auto compiled = std::make_shared<const RE2>(text(), options);
    if (!compiled->ok()) in_.fail(in_.rest(), printable(compiled->error()));
    pattern_size_ += compiled->ProgramSize();
    if (pattern_size_ > most_pattern_size)
      in_.fail_past_limit(in_.rest(), most_pattern_size, "instructions in patterns");
    in_.expect(")", "')'");
    const auto apply = [compiled](Operands operands) -> Value {
      return RE2::PartialMatch(std::get<std::string>(operands[0]), *compiled);
    };
    return applied(apply, {subject}, compiled->ProgramSize());
  }

  Term primary() {
    if (in_.accept("(")) return closed_by(")");
    const std::string_view rest = in_.rest();
    if (rest.find_first_of("'\"") == (rest.starts_with('r') ? 1 : 0)) return constant(text());
    if (rest.find_first_of("-0123456789") == 0) return constant(integer());
    const std::string word = name();
    if (word == "true" || word == "false") return constant(word == "true");
    if (in_.accept("(")) return word == "has" ? tested() : call(word, listed(")", {}));
    if (const auto found = std::find(bound_.rbegin(), bound_.rend(), word); found != bound_.rend())
      return [slot = bound_.rend() - found - 1](Run& run) { return run.bound[slot]; };
    if (word == "cel" && in_.accept(".bind(")) return binding();
    if (word == "device" && in_.accept(".")) return device_field();
    in_.fail(rest, "Berth does not know " + quote(word));
  }

  Term tested() {
    descend();
    return member(primary(), true);
  }

  Term device_field() {
    const std::string field = name();
    if (field == "driver") return [](Run& run) { return Value(run.device.driver); };
    if (field == "attributes") return [](Run& run) { return Value(Names{&run.device.attributes}); };
    if (field == "capacity") return [](Run& run) { return Value(Names{&run.device.capacity}); };
    in_.fail(in_.rest(), "Berth does not know " + quote("device." + field));
  }

  Term binding() {
    std::string variable = name();
    in_.expect(",", "','");
    Term value = closed_by(",");
    bound_.push_back(std::move(variable));
    Term body = closed_by(")");
    bound_.pop_back();
    return [value = std::move(value), body = std::move(body)](Run& run) {
      run.bound.push_back(value(run));
      Value result = body(run);
      run.bound.pop_back();
      return result;
    };
  }

  std::string name() {
    if (in_.rest().find_first_of("0123456789") == 0) in_.fail_expecting("a name, and no fraction");
    return std::string(in_.expect_word("a name or a value"));
  }

  std::int64_t integer() {
    const std::string_view start = in_.rest();
    const std::string sign = in_.accept("-") ? "-" : "";
    if (const auto number = number_in_label(sign + std::string(in_.accept_word()))) return *number;
    in_.fail_expecting(start, "a decimal integer");
  }

  std::string text() {
    const bool is_raw = in_.accept("r");
    const std::string_view rest = in_.rest();
    if (rest.find_first_of("'\"") != 0) in_.fail_expecting("a string in quotes");
    std::string made;
    for (std::size_t i = 1; i < rest.size() && rest[i] != '\n'; ++i) {
      if (rest[i] == rest[0] && in_.accept(rest.substr(0, i + 1))) return made;
      if (rest[i] == '\\' && !is_raw) {
        ++i;
        if (rest.substr(i).find_first_of("\\'\"") != 0)
          in_.fail(rest.substr(i - 1), "Berth does not know this escape");
      }
      made += rest[i];
    }
    in_.fail(rest, "the string does not end");
  }

  constraint::Scanner in_;
  std::vector<std::string> bound_;
  std::size_t depth_ = 0;
  std::size_t pattern_size_ = 0;
};

}  // namespace

Program compile(std::string_view expression) {
  return [term = Parser(expression).whole()](const Device& device) {
    Run run{device};
    return as_condition(term(run));
  };
}

}  // namespace berth::kube::cel
