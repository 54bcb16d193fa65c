#include "decode.hpp"

#include <set>

#include "names.hpp"

namespace berth::json {
namespace {

std::string decode_selector(const Value& value) {
  if (value.is_object()) return value.json();
  if (value.is_list()) return R"({"nodeSelectorTerms":)" + value.json() + "}";
  if (!value.is_text()) value.reject("a string or an object");
  if (is_json_selector(value.text())) {
    throw Error(ErrorCode::syntax,
                "a selector string cannot open with '{': give a LabelSelector as an object");
  }
  return std::string(value.text());
}

}  // namespace

bool is_json_selector(std::string_view selector) {
  const auto first = selector.find_first_not_of(" \t\r\n\f\v");
  return first != std::string_view::npos && selector[first] == '{';
}

const std::string& query_fields() {
  static const std::string names = names_of<Request>(
      [](const Field& field) { return !field.is_for_placing && field.name != "app"; });
  return names;
}

const std::string& placing_fields() {
  static const std::string names = names_of<Request>(std::mem_fn(&Field::is_for_placing));
  return names;
}

std::size_t decode_choice(const Value& value, std::span<const std::string_view> spellings) {
  const auto found = std::ranges::find(spellings, value.text());
  if (found != spellings.end()) return found - spellings.begin();
  std::string expected;
  for (const auto each : spellings)
    expected.append(expected.empty() ? "one of " : ", ").append(each);
  value.reject(expected);
}

void decode(const Value& value, bool& flag, const Field& field) {
  if (field.form == Field::Form::exists) {
    flag = !value.text().empty() && decode_choice(value, spellings<bool>) == 1;
  } else {
    flag = value.boolean();
  }
}

void decode(const Value& value, std::string& text, const Field& field) {
  text = field.form == Field::Form::selector ? decode_selector(value) : std::string(value.text());
}

void decode(const Value& value, Labels& labels, const Field& /*field*/) {
  std::set<std::string_view> keys;
  for (const Value& label : value.members(limits::labels)) {
    if (!keys.insert(label.name()).second) reject_repeated(label);
    if (!label.is_text() && !label.is_list()) label.reject("a string or a list of strings");
    // Checked before each value copies the key, so that a line cannot be multiplied in memory.
    check_name("a label's key", label.name());
    for (const Value& item : label.is_list() ? label.items(limits::labels) : std::vector{label}) {
      labels.emplace(label.name(), item.text());
    }
    check_limit("labels", labels.size(), limits::labels);
  }
}

Request decode_request(const Fields& fields) {
  return decode_fields<Request>(fields);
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
  if (filter.with_spread && !filter.violating)
    throw Error(ErrorCode::invalid_argument, "'with_spread' goes with 'violating'");
  return filter;
}

}  // namespace berth::json
