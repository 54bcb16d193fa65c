// These are the operators and functions of a device selector.

#include <re2/re2.h>

#include <array>

#include "cel.hpp"
#include "text.hpp"

namespace berth::kube::cel {
namespace {

const std::string& text_of(const Value& value) {
  return std::get<std::string>(value);
}

// ---- Versions

// The members compare as semver.org orders versions. In a pre-release a number goes before a word,
// and before any longer number.
struct Precedence {
  std::array<std::int64_t, 3> numbers{};
  bool is_release = false;
  std::vector<std::pair<std::size_t, std::string>> identifiers{};

  friend std::strong_ordering operator<=>(const Precedence&, const Precedence&) = default;
};

std::optional<Precedence> precedence_of(const std::string& version) {
  static const std::string number = "(0|[1-9][0-9]*)";
  static const std::string identifier = "(?:0|[1-9][0-9]*|[0-9]*[A-Za-z-][0-9A-Za-z-]*)";
  static const RE2 form(number + "\\." + number + "\\." + number + "(?:-(" + identifier + "(?:\\." +
                        identifier + R"()*))?(?:\+[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*)?)");
  Precedence made;
  auto& [major, minor, patch] = made.numbers;
  std::string rest;
  if (!RE2::FullMatch(version, form, &major, &minor, &patch, &rest)) return std::nullopt;
  made.is_release = rest.empty();
  for (; !rest.empty(); rest.erase(0, made.identifiers.back().second.size() + 1)) {
    const std::string word = rest.substr(0, rest.find('.'));
    const bool is_number = word.find_first_not_of("0123456789") == std::string::npos;
    made.identifiers.emplace_back(is_number ? word.size() : SIZE_MAX, word);
  }
  return made;
}

Precedence precedence_of(const Value& version) {
  const std::string& text = std::get<SemanticVersion>(version).text;
  if (const auto precedence = precedence_of(text)) return *precedence;
  throw Error(ErrorCode::syntax, "the version " + quote(text));
}

Value make_version(Operands operands) {
  const std::string& text = text_of(operands[0]);
  if (precedence_of(text)) return SemanticVersion{text};
  return Fault{quote(text) + " is not a semantic version"};
}

// ---- Comparing

// Quantities and versions have methods for this, and the other types have operators.
std::strong_ordering by_method(Operands pair) {
  if (const auto* amount = std::get_if<Quantity>(pair.data()))
    return *amount <=> std::get<Quantity>(pair[1]);
  return precedence_of(pair[0]) <=> precedence_of(pair[1]);
}

std::strong_ordering by_operator(const Value& left, const Value& right) {
  if (const auto* flag = std::get_if<bool>(&left)) return *flag <=> std::get<bool>(right);
  if (const auto* number = std::get_if<std::int64_t>(&left))
    return *number <=> std::get<std::int64_t>(right);
  return text_of(left) <=> text_of(right);
}

bool has_methods(const Value& value) {
  return std::holds_alternative<Quantity>(value) || std::holds_alternative<SemanticVersion>(value);
}

bool are_equal(const Value& left, const Value& right) {
  if (left.index() != right.index()) return false;
  if (std::holds_alternative<Names>(left)) throw Error(ErrorCode::syntax, "a comparison of maps");
  return std::is_eq(has_methods(left) ? by_method(std::array{left, right})
                                      : by_operator(left, right));
}

// Values of two types are unequal, but `==` is an error if the first is a quantity or a version.
Value equals(Operands pair) {
  return has_methods(pair[0]) ? std::is_eq(by_method(pair)) : are_equal(pair[0], pair[1]);
}

Value compare_to(Operands pair) {
  const std::strong_ordering order = by_method(pair);
  return std::int64_t{std::is_gt(order)} - std::int64_t{std::is_lt(order)};
}

Value is_in_list(Operands all) {
  return std::ranges::any_of(all.subspan(1),
                             [&](const Value& each) { return are_equal(all[0], each); });
}

// ---- Maps

bool has_key(const Value& map, const Value& key) {
  const auto& [all, prefix] = std::get<Names>(map);
  if (!std::holds_alternative<std::string>(key)) return false;
  if (!prefix.empty()) return all->contains(prefix + text_of(key));
  return !with_prefix(*all, text_of(key) + '/').empty();
}

// A domain that the device does not have is an empty map.
Value look_up(Operands pair) {
  const auto& [all, prefix] = std::get<Names>(pair[0]);
  if (prefix.empty()) return Names{all, text_of(pair[1]) + '/'};
  const auto found = all->find(prefix + text_of(pair[1]));
  if (found == all->end()) return Fault{"no such key: " + printable(text_of(pair[1]))};
  return std::visit([](const auto& attribute) { return Value(attribute); }, found->second);
}

bool is_found(Operands pair) {
  return !std::holds_alternative<Fault>(look_up(pair));
}

constexpr auto functions = std::to_array<Function>({
    {"!", 1, [](Operands x) -> Value { return !std::get<bool>(x[0]); }},
    {"==", 2, equals},
    {"!=", 2, [](Operands x) -> Value { return !are_equal(x[0], x[1]); }},
    {"<", 2, [](Operands x) -> Value { return std::is_lt(by_operator(x[0], x[1])); }},
    {"<=", 2, [](Operands x) -> Value { return std::is_lteq(by_operator(x[0], x[1])); }},
    {">", 2, [](Operands x) -> Value { return std::is_gt(by_operator(x[0], x[1])); }},
    {">=", 2, [](Operands x) -> Value { return std::is_gteq(by_operator(x[0], x[1])); }},
    {"in []", 0, is_in_list},
    {"in", 2, [](Operands x) -> Value { return has_key(x[1], x[0]); }},
    {"[]", 2, look_up},
    {"has()", 2, [](Operands x) -> Value { return is_found(x); }},
    {".?", 3, [](Operands x) { return is_found(x) ? look_up(x) : x[2]; }},
    {"quantity", 1, [](Operands x) -> Value { return Quantity(text_of(x[0])); }},
    {"semver", 1, make_version},
    {".compareTo", 2, compare_to},
    {".isGreaterThan", 2, [](Operands x) -> Value { return std::is_gt(by_method(x)); }},
    {".isLessThan", 2, [](Operands x) -> Value { return std::is_lt(by_method(x)); }},
    {".major", 1, [](Operands x) -> Value { return precedence_of(x[0]).numbers[0]; }},
    {".minor", 1, [](Operands x) -> Value { return precedence_of(x[0]).numbers[1]; }},
    {".patch", 1, [](Operands x) -> Value { return precedence_of(x[0]).numbers[2]; }},
    {".lowerAscii", 1, [](Operands x) -> Value { return lower_case(text_of(x[0])); }},
    {".startsWith", 2,
     [](Operands x) -> Value { return text_of(x[0]).starts_with(text_of(x[1])); }},
    {".endsWith", 2, [](Operands x) -> Value { return text_of(x[0]).ends_with(text_of(x[1])); }},
    {".contains", 2,
     [](Operands x) -> Value { return text_of(x[0]).find(text_of(x[1])) != std::string::npos; }},
});

}  // namespace

const Function* find_function(std::string_view name, std::size_t operands) {
  const auto* found = std::ranges::find_if(functions, [&](const Function& each) {
    return each.name == name && (each.operands == operands || each.operands == 0);
  });
  return found == functions.end() ? nullptr : found;
}

}  // namespace berth::kube::cel
