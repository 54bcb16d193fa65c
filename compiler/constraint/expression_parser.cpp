// The parser descends no deeper than limits::expression_depth, over this grammar:
//
//   expression = constraint {":" constraint}
//   constraint = ("AND" | "OR") "(" constraint {":" constraint} ")"
//              | ("in" | "notin") "," scope "," (target | attribute) {"," (target | attribute)}
//              | "cardinality" "," scope "," target {"," target} "," bound "," bound
//              | "at-most" "," scope "," target {"," target} "," bound
//              | ("apart" | "with") "," scope "," target {"," target}
//              | key ("=" | "!=") (list | value {"," value})
//   target     = [namespace "/"] (tag | "[" selector "]")
//   attribute  = key "=" (list | value)
//   list       = "[" value {":" value} "]"
//   spec       = entry {":" entry}
//   entry      = tag "(" count ")" ["," constraint]
//
// No word is reserved: the symbol after a word says what it is.

#include "expression_parser.hpp"

#include <fmt/core.h>

#include "printer.hpp"
#include "selector_parser.hpp"

namespace berth::constraint {
namespace {

constexpr std::string_view a_constraint =
    "a constraint (in, notin, cardinality, at-most, AND, OR, key=value or key!=value)";

bool opens_term(std::string_view word) {
  return is_keyword(word, "in") || is_keyword(word, "notin") || is_keyword(word, "cardinality") ||
         is_keyword(word, "at-most");
}

// Reads a word of digits alone, up to Int.MAX.
std::optional<std::int64_t> whole_number(std::string_view word) {
  const auto value = parse_number<std::uint32_t>(word);
  return value && *value <= unbounded ? value : std::nullopt;
}

// A target is one word of a term's list. With requirements, it is only their namespace, or empty.
struct Target {
  std::string_view word;
  std::string_view start;  // This is the text from the target on.
  std::optional<std::vector<Requirement>> requirements{};
};

class Parser {
 public:
  Parser(Scanner& scanner, const ParseOptions& options) : scanner_(scanner), options_(options) {}

  Tree conjunction() {
    const auto start = scanner_.rest();
    std::size_t parts = 0;
    Tree tree;
    series(tree, Tree::Kind::all_of, ":", [&](Tree& part) {
      ++parts;
      constraint(part, 0);
    });
    // Canonical text spells this AND out, and has to parse as well.
    if (parts > 1) check_depth(start, deepest_ + 1);
    return tree;
  }

  SpecEntry entry() {
    const auto tag = scanner_.expect_word("an entry, such as zk(3)");
    if (scanner_.accept("=")) refuse_older_entry(tag);
    scanner_.check_length(tag, limits::tag_bytes, "bytes in a tag");
    if (tag == any_tag || tag.find('/') != std::string_view::npos) {
      scanner_.fail_expecting(tag, "the containers' own tag, with no namespace");
    }
    scanner_.expect("(", "'(' and a count, as in zk(3)");
    SpecEntry parsed{.tag = std::string(tag), .count = container_count(), .expression = {}};
    scanner_.expect(")", "')'");
    if (parsed.count == 0) scanner_.warn(quote(tag) + " has a count of 0, and places nothing");
    if (Tree tree; scanner_.accept(",")) {
      constraint(tree, 0);
      parsed.expression = to_text(tree);
    }
    return parsed;
  }

  std::string scope() {
    const auto word = scanner_.expect_word("a scope");
    if (is_keyword(word, node_scope)) return std::string(node_scope);
    if (is_keyword(word, rack_scope)) return std::string(rack_scope);
    for (const auto& level : options_.levels) {
      if (is_label_scope(level) && word == level) return level;
      if (!is_label_scope(level) && is_keyword(word, level)) return lower_case(level);
    }
    std::string known = "node, rack";
    for (const auto& level : options_.levels) known += level.empty() ? "" : ", " + level;
    scanner_.fail(word, fmt::format("unknown scope {}: expected one of {}", quote(word), known),
                  ErrorCode::not_found);
  }

  void read_target(Term& term) { set_target(term, target("a tag")); }

 private:
  // Makes `tree`, which is empty, the group of what `read` reads between separators. A lone part is
  // itself. The functions that recurse hold no tree, so that the deepest text needs little stack.
  template <class Read>
  void series(Tree& tree, Tree::Kind kind, std::string_view separator, const Read& read) {
    read(tree);
    if (scanner_.next_is(separator)) enclose(tree, kind);
    while (scanner_.accept(separator)) read(tree.children.emplace_back());
  }

  [[gnu::noinline]] static void enclose(Tree& tree, Tree::Kind kind) {
    Tree first = std::exchange(tree, {.kind = kind});
    tree.children.push_back(std::move(first));
  }

  void constraint(Tree& tree, std::size_t depth) {
    const auto word = scanner_.expect_word(a_constraint);
    const bool is_and = is_keyword(word, "and");
    if ((!is_and && !is_keyword(word, "or")) || scanner_.next_is("=") || scanner_.next_is("!=")) {
      return read_terms(tree, word);
    }
    check_depth(word, depth + 1);
    scanner_.expect("(", "'('");
    series(tree, is_and ? Tree::Kind::all_of : Tree::Kind::any_of, ":",
           [&](Tree& part) { constraint(part, depth + 1); });
    scanner_.expect(")", "':' or ')'");
  }

  [[gnu::noinline]] void read_terms(Tree& tree, std::string_view word) { tree = terms(word); }

  Tree terms(std::string_view word) {
    if (scanner_.accept("=")) return comparison(word, {});
    if (scanner_.accept("!=")) return comparison(word, {.min = 0, .max = 0});
    if (is_keyword(word, "in")) return membership({});
    if (is_keyword(word, "notin")) return membership({.min = 0, .max = 0});
    if (is_keyword(word, "cardinality")) return cardinality();
    if (is_keyword(word, "at-most")) return at_most();
    if (is_keyword(word, "apart"))
      return pod_affinity({.min = 0, .max = 0, .bounds = Bounds::apart});
    if (is_keyword(word, "with")) return pod_affinity({.bounds = Bounds::with});
    if (scanner_.next_is("<") || scanner_.next_is(">")) {
      scanner_.fail_expecting("'=' or '!=' (only a label selector compares numbers)");
    }
    scanner_.fail_expecting(word, a_constraint);
  }

  // In these, `shape` is a term with all that its targets share.

  Tree membership(Term shape) {
    shape.scope = scope_between_commas();
    bool after_lone_value = false;
    Tree tree;
    series(tree, Tree::Kind::all_of, ",", [&](Tree& part) {
      part.kind = Tree::Kind::term;
      part.term = member(shape, after_lone_value);
    });
    return tree;
  }

  Term member(const Term& shape, bool& after_lone_value) {
    Target next = target("a tag or key=value");
    const bool follows_value = std::exchange(after_lone_value, false);
    if (next.requirements) return tag_term(shape, std::move(next));
    if (scanner_.next_is("!=")) scanner_.fail_expecting("'=' (notin is what negates here)");
    if (scanner_.accept("=")) {
      after_lone_value = !scanner_.next_is("[");
      return attribute_term(shape, next.word,
                            after_lone_value ? std::vector{value()} : bracketed_values());
    }
    if (follows_value && next.word.find('/') == std::string_view::npos) {
      scanner_.warn(quote(next.word) +
                    " is read as a tag: a list of values is written key=[v1:v2]");
    }
    return tag_term(shape, next);
  }

  Tree cardinality() {
    Term shape{.scope = scope_between_commas()};
    const auto words = word_list(3, "tags, then the minimum and the maximum");
    const Target& min = words[words.size() - 2];
    shape.min = bound(min, "the minimum");
    shape.max = bound(words.back(), "the maximum");
    if (shape.min > shape.max) {
      scanner_.fail_expecting(min.start,
                              fmt::format("a minimum of at most the maximum, {}", shape.max));
    }
    if (shape.min == 0 && shape.max == unbounded) {
      scanner_.warn(
          "the bounds 0 and Int.MAX are always true of a count: affinity is 'in', or 1,Int.MAX");
    }
    return tag_terms(shape, std::span(words).first(words.size() - 2));
  }

  Tree at_most() {
    Term shape{.scope = scope_between_commas(), .min = 0, .bounds = Bounds::at_most};
    const auto words = word_list(2, "tags, then the maximum");
    shape.max = bound(words.back(), "the maximum");
    return tag_terms(shape, std::span(words).first(words.size() - 1));
  }

  Tree pod_affinity(Term shape) {
    shape.scope = scope_between_commas();
    return tag_terms(shape, word_list(1, "a tag"));
  }

  Tree comparison(std::string_view key, Term shape) {
    if (scanner_.next_is("[")) {
      return leaf(attribute_term(std::move(shape), key, bracketed_values()));
    }
    std::vector values{value()};
    while (scanner_.accept(",")) values.push_back(value());
    if (values.size() > 3 && std::any_of(values.begin() + 1, values.end() - 2, opens_term)) {
      scanner_.warn("all that follows " + quote(key) +
                    " is read as its values: ':' separates constraints");
    }
    return leaf(attribute_term(std::move(shape), key, std::move(values)));
  }

  std::size_t container_count() {
    constexpr std::string_view expected = "a number of containers";
    const auto word = scanner_.expect_word(expected);
    const auto count = whole_number(word);
    if (!count) scanner_.fail_expecting(word, expected);
    containers_ += static_cast<std::size_t>(*count);
    if (containers_ > limits::gang_members)
      scanner_.fail_past_limit(word, limits::gang_members, "containers");
    return static_cast<std::size_t>(*count);
  }

  [[noreturn]] void refuse_older_entry(std::string_view tag) {
    const auto count = whole_number(scanner_.accept_word());
    if (!count) scanner_.fail_expecting(tag, "an entry, such as zk(3)");
    scanner_.fail(tag, fmt::format("expected {}: {} is the older spelling",
                                   quote(fmt::format("{}({})", tag, *count)),
                                   quote(fmt::format("{}={}", tag, *count))));
  }

  std::string scope_between_commas() {
    scanner_.expect(",", "',' and a scope");
    auto name = scope();
    scanner_.expect(",", "',' and a tag");
    return name;
  }

  Target target(std::string_view expected) {
    Target next{.word = {}, .start = scanner_.rest()};
    if (!scanner_.next_is("[")) next.word = scanner_.expect_word(expected);
    if (scanner_.next_is("[") && (next.word.empty() || next.word.ends_with('/'))) {
      next.requirements = parse_bracketed_selector(scanner_);
    }
    return next;
  }

  // Tags may look like numbers, so only the end of the list tells which words are its bounds.
  std::vector<Target> word_list(std::size_t fewest, std::string_view expected) {
    std::vector words{target(expected)};
    while (scanner_.accept(",")) words.push_back(target(expected));
    if (scanner_.next_is("=") || scanner_.next_is("!=")) {
      scanner_.fail_expecting("',' (attributes are not counted: test them with in or notin)");
    }
    if (words.size() < fewest) scanner_.fail_expecting(expected);
    return words;
  }

  [[nodiscard]] std::int64_t bound(const Target& number, std::string_view which) const {
    if (is_keyword(number.word, "Int.MAX")) return unbounded;
    if (const auto value = whole_number(number.word)) return *value;
    scanner_.fail_expecting(number.start,
                            fmt::format("{}, a whole number from 0 to Int.MAX", which));
  }

  std::string value() {
    const auto word = scanner_.expect_word("a value");
    scanner_.check_length(word, limits::tag_bytes, "bytes in a value");
    return std::string(word);
  }

  std::vector<std::string> bracketed_values() {
    scanner_.expect("[", "'['");
    std::vector values{value()};
    while (scanner_.accept(":")) values.push_back(value());
    scanner_.expect("]", "':' or ']'");
    return values;
  }

  Term attribute_term(Term term, std::string_view word, std::vector<std::string> values) {
    scanner_.count_term(word);
    scanner_.check_length(word, limits::name_bytes, "bytes in a key");
    const auto key = canonical_key(word);
    if (key == host_key) {
      term.subject = Subject::host;
    } else if (key == partition_key) {
      term.subject = Subject::partition;
    } else {
      term.subject = Subject::label;
      term.name = key;
    }
    term.values = std::move(values);
    sort_unique(term.values);
    return term;
  }

  Tree tag_terms(const Term& shape, std::span<const Target> targets) {
    if (targets.size() == 1) return {.kind = Tree::Kind::term, .term = tag_term(shape, targets[0])};
    return all_of(transformed(targets, [&](auto& each) { return leaf(tag_term(shape, each)); }));
  }

  Term tag_term(const Term& shape, Target target) {
    Term term = shape;
    set_target(term, std::move(target));
    return term;
  }

  void set_target(Term& term, Target target) {
    scanner_.count_term(target.start);
    const bool bare = target.word.find('/') == std::string_view::npos;
    const auto tag = bare ? target.word : read_namespace(target.word, term);
    if (const auto slash = tag.find('/'); slash != std::string_view::npos) {
      scanner_.fail(tag.substr(slash), "expected the end of the tag, which may not have a '/'");
    }
    if (target.requirements) {
      term.requirements = std::move(*target.requirements);
      for (std::size_t i = 1; i < term.requirements.size(); ++i) scanner_.count_term(target.start);
      term.name =
          term.requirements.empty() ? std::string(any_tag) : bracketed_text(term.requirements);
    } else {
      if (tag.empty()) scanner_.fail(tag, "expected a tag after the namespace");
      scanner_.check_length(tag, limits::tag_bytes, "bytes in a tag");
      term.name = tag;
    }
    if (bare && options_.global) {
      scanner_.warn(
          fmt::format("{} counts only the asking application's containers: {} counts everyone's",
                      quote(term.name), quote("all/" + term.name)));
    }
  }

  // Sets the term's namespace, and returns the rest of the target.
  std::string_view read_namespace(std::string_view target, Term& term) const {
    const auto prefix = target.substr(0, target.find('/'));
    const auto* space = std::ranges::find(namespace_names, prefix);
    if (space == namespace_names.end()) {
      scanner_.fail_expecting(target,
                              "a namespace (self/, not-self/, all/, app-id/ID/ or app-tag/TAG/)");
    }
    term.space = static_cast<Namespace>(space - namespace_names.begin());
    const auto rest = target.substr(prefix.size() + 1);
    if (term.space != Namespace::app_id && term.space != Namespace::app_tag) return rest;

    const bool by_id = term.space == Namespace::app_id;
    const auto owner = rest.substr(0, rest.find('/'));
    if (owner.empty() || owner.size() == rest.size()) {
      scanner_.fail_expecting(target, by_id ? "app-id/ID/TAG" : "app-tag/APP_TAG/TAG");
    }
    scanner_.check_length(owner, by_id ? limits::name_bytes : limits::tag_bytes,
                          by_id ? "bytes in an id" : "bytes in a tag");
    term.owner = owner;
    return rest.substr(owner.size() + 1);
  }

  void check_depth(std::string_view where, std::size_t depth) {
    deepest_ = std::max(deepest_, depth);
    if (depth > limits::expression_depth) {
      scanner_.fail_past_limit(where, limits::expression_depth, "levels of AND and OR");
    }
  }

  Scanner& scanner_;
  ParseOptions options_;
  std::size_t deepest_ = 0;
  std::size_t containers_ = 0;
};

}  // namespace

Parsed parse_expression(std::string_view text, const ParseOptions& options) {
  Scanner scanner("expression", text, word_characters);
  Parsed parsed{parse_embedded_expression(scanner, options), scanner.take_warnings()};
  scanner.expect_end("':' or the end");
  if (text.size() > limits::expression_bytes / 4) scanner.check_canonical(to_text(parsed.tree));
  return parsed;
}

ParsedSpec parse_spec(std::string_view text, const ParseOptions& options) {
  Scanner scanner("placement spec", text, word_characters);
  Parser parser(scanner, options);
  std::vector entries{parser.entry()};
  while (scanner.accept(":")) entries.push_back(parser.entry());
  scanner.expect_end("':' and another entry, or the end");
  return {std::move(entries), scanner.take_warnings()};
}

std::string parse_scope(std::string_view text, const ParseOptions& options) {
  Scanner scanner("scope", text, word_characters);
  std::string scope = Parser(scanner, options).scope();
  scanner.expect_end("the end");
  return scope;
}

Term parse_target(std::string_view scope, std::string_view target, const ParseOptions& options) {
  Term term{.scope = parse_scope(scope, options)};
  Scanner scanner("tag", target, word_characters);
  Parser(scanner, options).read_target(term);
  scanner.expect_end("the end");
  return term;
}

Tree parse_embedded_expression(Scanner& scanner, const ParseOptions& options) {
  return Parser(scanner, options).conjunction();
}

Term parse_embedded_target(Scanner& scanner, const ParseOptions& options) {
  Parser parser(scanner, options);
  Term term{.scope = parser.scope()};
  scanner.expect(",", "',' and a tag");
  parser.read_target(term);
  return term;
}

}  // namespace berth::constraint
