#pragma once

// YAML and JSON are read into one kind of tree that remembers its lines. Aliases, `<<` and repeated
// keys are dealt with on the way in, so no reader of a format has to think about them.

#include <berth/error.hpp>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <type_traits>
#include <vector>

#include "text.hpp"

namespace berth::document {

inline constexpr std::size_t max_depth = 100;

struct Value {
  // A `plain` scalar has no quotes: it may be meant as a number or a boolean.
  enum class Kind : std::uint8_t { null, plain, string, list, map };

  Kind kind = Kind::null;
  bool anchored = false;                                        // It may be only a template.
  bool merged = false;                                          // A `<<` put it into its map.
  std::size_t line = 0;                                         // This is its key's line, if any.
  std::string key{};                                            // Its map holds it under this.
  std::string text{};                                           // A scalar is kept as written.
  std::shared_ptr<const std::vector<Value>> shared_children{};  // An alias shares them.

  [[nodiscard]] std::span<const Value> children() const {
    return shared_children ? std::span(*shared_children) : std::span<const Value>();
  }
  [[nodiscard]] const Value* find(std::string_view wanted) const;
};

Value make_map(std::vector<Value> entries);

// A Field is a value and the way to it, for messages like "line 7: spec.taints[0].key: is missing".
// A missing field reads as null. Each accessor throws if the value is of another shape.
class Field {
 public:
  explicit Field(const Value& root) : value_(&root), line_(root.line) {}

  [[nodiscard]] const Value& value() const { return *value_; }
  [[nodiscard]] const std::string& key() const { return value_->key; }
  [[nodiscard]] std::size_t line() const { return line_; }
  [[nodiscard]] bool is_null() const { return value_->kind == Value::Kind::null; }
  [[nodiscard]] bool is_map() const { return value_->kind == Value::Kind::map; }
  [[nodiscard]] bool is_list() const { return value_->kind == Value::Kind::list; }

  // Null passes for an empty map, list or text.
  [[nodiscard]] Field operator[](std::string_view wanted) const;
  [[nodiscard]] std::vector<Field> entries() const;
  [[nodiscard]] std::vector<Field> items() const;
  [[nodiscard]] const std::string& text() const;

  // Returns a place such as "line 7: spec.taints".
  [[nodiscard]] std::string place() const;
  [[noreturn]] void refuse(std::string_view why,
                           ErrorCode code = ErrorCode::invalid_argument) const;

 private:
  Field(const Value* value, std::size_t line, std::string path)
      : value_(value), line_(line), path_(std::move(path)) {}
  void expect(Value::Kind kind) const;
  [[nodiscard]] std::string path_to(std::string_view child) const;

  const Value* value_;
  std::size_t line_;
  std::string path_;
};

// Calls `action`, and puts a place in front of any Error that it throws. The place is text, a
// line's number, a Field, or a function that gives text.
template <class Place, class Action>
auto within(const Place& place, const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    std::string text;
    if constexpr (std::is_same_v<Place, Field>) {
      text = place.place();
    } else if constexpr (std::is_integral_v<Place>) {
      text = "line " + std::to_string(place);
    } else if constexpr (std::is_invocable_v<Place>) {
      text = place();
    } else {
      text = place;
    }
    throw Error(error.code(), text + ": " + error.what());
  }
}

[[noreturn]] void refuse_line(std::size_t line, std::string_view why,
                              ErrorCode code = ErrorCode::invalid_argument);

// People try a YARN service's file as an inventory, and as role groups.
void refuse_yarn_service(const Field& root);

struct Receiver {
  std::function<void(const Value&)> document{};
  // If set, it is offered the members of a document's `items` list as they are read, with the
  // entries that came before that list. Those that it takes are left out of the document, so a
  // long list need not be in memory all at once. Once it declines one, it is offered no more.
  std::function<bool(const Value& item, std::span<const Value> earlier)> item{};
  // If set, maps are read as kubectl reads them, and what may surprise is noted here: the last of
  // a repeated key wins, even if it comes from `<<`. Otherwise a repeated key is an error, and a
  // map's own keys win over merged ones.
  std::vector<std::string>* kubectl_warnings = nullptr;
};

// `text` is UTF-8, and may hold several documents.
void read_yaml(std::string_view text, const Receiver& receiver);
void read_json(std::string_view text, const Receiver& receiver);

// A JsonEvent is a piece of JSON, for a reader that must know just where each piece stands.
struct JsonEvent {
  enum class Type : std::uint8_t { value, key, close, fault };

  Type type;
  Value::Kind kind;       // The members of a list or a map follow it, up to a `close`.
  std::string_view text;  // This is a scalar, a key, or the cause of a fault.
  std::size_t offset;     // This is where the last character that was read stands.
};

// A listener must throw at a fault.
using JsonListener = std::function<void(const JsonEvent&)>;
enum class JsonForm : std::uint8_t { one_with_comments, several };

void read_json_events(std::string_view text, JsonForm form, const JsonListener& listener);

// Plain scalars become numbers and booleans if `typed`, and if that keeps their spelling.
std::string to_json(const Value& value, bool typed);

// Returns the boolean or the number that kubectl reads in a plain scalar, as JSON: `yes` is true,
// and `010` is 8. There is none if kubectl reads text.
std::optional<std::string> kubectl_literal(const Value& value);
// Takes any of kubectl's spellings of a boolean, in quotes too. Null is false.
bool kubectl_boolean(const Field& field);
// Returns what kubectl would send to the API server.
std::string to_kubectl_json(const Value& value);

}  // namespace berth::document
