#include "decode.hpp"

#include <fmt/ranges.h>

#include <set>

#include "names.hpp"

namespace berth::json {
namespace {

std::string_view describe(simdjson::error_code error) {
  switch (error) {
    case simdjson::UTF8_ERROR:
      return "it is not UTF-8";
    case simdjson::NUMBER_ERROR:
      return "a number is malformed or too large";
    case simdjson::TAPE_ERROR:
    case simdjson::T_ATOM_ERROR:
    case simdjson::F_ATOM_ERROR:
    case simdjson::N_ATOM_ERROR:
      return "check its quotes, commas and brackets, and put each operation on one line";
    default:
      return simdjson::error_message(error);
  }
}

bool is_blank(simdjson::dom::element element) {
  if (element.is_array()) return element.get_array().size() == 0;
  if (element.is_object()) return element.get_object().size() == 0;
  if (element.is_string()) return element.get_string_length().value() == 0;
  if (element.is_number()) return element.get_double().value() == 0;
  return element.is_bool() && !element.get_bool().value();
}

bool has_word(std::string_view words, std::string_view word) {
  while (!words.empty()) {
    const std::size_t size = std::min(words.find(' '), words.size());
    if (words.substr(0, size) == word) return true;
    words.remove_prefix(std::min(size + 1, words.size()));
  }
  return false;
}

[[noreturn]] void reject_unknown(std::string_view name,
                                 std::initializer_list<std::string_view> known) {
  auto message = fmt::format("unknown field {}; the fields here are:", quote(name));
  for (const auto names : known) {
    if (!names.empty()) message += fmt::format(" {}", names);
  }
  refuse(message);
}

std::string decode_selector(const Value& value) {
  if (value.is_object()) return value.json();
  if (value.is_list()) return R"({"nodeSelectorTerms":)" + value.json() + "}";
  if (!value.is_text()) value.reject("a string or an object");
  if (!is_json_selector(value.text())) return value.string();
  throw Error(ErrorCode::syntax,
              "a selector string cannot open with '{': give a LabelSelector as an object");
}

}  // namespace

Value Reader::read(std::string_view line) {
  if (line.size() > limits::line_bytes) {
    refuse(fmt::format("the line is longer than the limit of {} MiB", limits::line_bytes >> 20),
           ErrorCode::limit);
  }
  line = without_byte_order_mark(line);

  simdjson::dom::element root;
  if (const auto error = parser_.parse(line.empty() ? "" : line.data(), line.size()).get(root))
    refuse(fmt::format("the line is not JSON: {}", describe(error)), ErrorCode::syntax);
  const Value operation(root, "operation");
  if (!operation.is_object()) operation.reject(R"(an object such as {"op":"list"})");
  return operation;
}

Fields::Fields(const Value& object, std::initializer_list<std::string_view> known)
    : values_(object.members(limits::labels)) {
  for (const Value& value : values_) {
    const auto names_it = [&](std::string_view names) { return has_word(names, value.name()); };
    if (std::ranges::none_of(known, names_it)) reject_unknown(value.name(), known);
    if (find(value.name()) != &value) reject_repeated(value);
  }
}

const Value* Fields::find(std::string_view name) const {
  const auto found = std::ranges::find(values_, name, &Value::name);
  return found == values_.end() ? nullptr : &*found;
}

const Value* Fields::given(std::string_view name) const {
  const Value* value = find(name);
  return value == nullptr || value->is_null() ? nullptr : value;
}

const Value& Fields::required(std::string_view name) const {
  if (const Value* value = find(name)) return *value;
  refuse(fmt::format("the field '{}' is missing", name));
}

std::vector<std::string> Fields::blank_names() const {
  std::vector<std::string> names;
  for (const Value& value : values_) {
    if (is_blank(value.element())) names.emplace_back(value.name());
  }
  return names;
}

void Fields::forbid(std::string_view names, std::string_view other) const {
  for (const Value& value : values_) {
    if (!value.is_null() && has_word(names, value.name()))
      refuse(fmt::format("'{}' cannot be given beside '{}'", value.name(), other));
  }
}

void reject_repeated(const Value& member) {
  refuse(fmt::format("the field {} comes twice", quote(member.name())));
}

Error error_in(std::string_view list, std::size_t index, const Error& error) {
  return {error.code(), fmt::format("{}[{}]: {}", list, index, error.what())};
}

bool is_json_selector(std::string_view selector) {
  const auto first = selector.find_first_not_of(" \t\r\n\f\v");
  return first != std::string_view::npos && selector[first] == '{';
}

std::size_t decode_choice(const Value& value, std::span<const std::string_view> spellings) {
  const auto found = std::ranges::find(spellings, value.text());
  if (found != spellings.end()) return found - spellings.begin();
  value.reject(fmt::format("one of {}", fmt::join(spellings, ", ")));
}

Quantity decode_percent(const Value& value) {
  const std::string_view text = value.text();
  if (text.size() < 2 || text.find_first_not_of("0123456789.") != text.size() - 1 ||
      !text.ends_with('%'))
    value.reject(R"(amounts, or a percentage such as "25%")");
  return text.substr(0, text.size() - 1);
}

void decode(const Value& value, bool& flag, const Field& field) {
  if (field.form == Field::Form::exists) {
    flag = !value.text().empty() && decode_choice(value, spellings<bool>) == 1;
  } else {
    flag = value.boolean();
  }
}

void decode(const Value& value, std::string& text, const Field& field) {
  text = field.form == Field::Form::selector ? decode_selector(value) : value.string();
}

void decode(const Value& value, Labels& labels, const Field& /*field*/) {
  std::set<std::string_view> keys;
  for (const Value& label : value.members(limits::labels)) {
    if (!keys.insert(label.name()).second) reject_repeated(label);
    if (!label.is_text() && !label.is_list()) label.reject("a string or a list of strings");
    // The key is checked before each value copies it, or a line could be multiplied in memory.
    check_name("a label's key", label.name());
    for (const Value& item : label.is_list() ? label.items(limits::labels) : std::vector{label}) {
      labels.emplace(label.name(), item.text());
    }
    check_limit("labels", labels.size(), limits::labels);
  }
}

Allocation decode_allocation(const Fields& fields) {
  auto allocation = decode_fields<Allocation>(fields);
  allocation.app = fields.text("app");
  allocation.clears = fields.blank_names();
  if (allocation.strategy == Strategy::first_fit && fields.given("strategy") != nullptr)
    allocation.clears.emplace_back("strategy");
  return allocation;
}

// A field that is absent keeps what the node has, and one that is null gets its default.
NodeUpdate decode_node(const Fields& fields) {
  auto update = decode_fields<NodeUpdate>(fields);
  const Node defaults;
  const auto clear_if_null = [&](const Field& field, auto& change, const auto& cleared) {
    if (!change && fields.find(field.name) != nullptr) change = cleared;
  };
  for_each_field<part::value>(clear_if_null, update, defaults);
  return update;
}

AllocationFilter decode_filter(const Fields& fields) {
  auto filter = decode_fields<AllocationFilter>(fields);
  if (filter.with_spread && !filter.violating) refuse("'with_spread' goes with 'violating'");
  return filter;
}

}  // namespace berth::json
