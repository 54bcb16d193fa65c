#pragma once

// A cursor over JSON that simdjson has parsed. A value of the wrong type throws an Error that says
// where it stands. Cursors, and the text that they return, last until their parser reads again.

#include <berth/quantity.hpp>

#include <simdjson.h>

#include <cstddef>
#include <vector>

namespace berth {

class JsonValue {
 public:
  enum class Manner : std::uint8_t {
    // Null is of no other type. An error is ErrorCode::invalid_argument, and says what was found:
    // "'count' must be a string, not 3".
    strict,
    // A value that is absent or null is empty, whatever its type, since that is how Go writes one.
    // An error is ErrorCode::syntax: "'replicas' must be a number".
    kubernetes,
    // As in Kubernetes, but an error opens with a path: "selector.matchExpressions[1].values: ".
    selector,
  };

  JsonValue(simdjson::dom::element root, std::string_view name, Manner manner = Manner::strict)
      : element_(root), root_(root), name_(name), manner_(manner) {}

  // Parses the body of a request or a reply, to be read in Kubernetes' manner.
  static JsonValue parse(simdjson::dom::parser& parser, std::string_view json);

  // The value must not be absent.
  [[nodiscard]] simdjson::dom::element element() const { return element_; }
  // The name of the field that this value is, or is an item of.
  [[nodiscard]] std::string_view name() const { return name_; }

  // An absent value counts as null.
  [[nodiscard]] bool is_null() const { return is_absent_ || element_.is_null(); }
  [[nodiscard]] bool is_text() const { return !is_absent_ && element_.is_string(); }
  [[nodiscard]] bool is_list() const { return !is_absent_ && element_.is_array(); }
  [[nodiscard]] bool is_object() const { return !is_absent_ && element_.is_object(); }
  explicit operator bool() const { return !is_null(); }

  // Returns the first member of that name, or else an absent value that refers to `name`.
  JsonValue operator[](std::string_view name) const;
  [[nodiscard]] std::vector<JsonValue> items(std::size_t limit = SIZE_MAX) const;
  // The members come in the order written, repeated names included.
  [[nodiscard]] std::vector<JsonValue> members(std::size_t limit = SIZE_MAX) const;

  [[nodiscard]] bool boolean() const { return as<bool>("true or false"); }
  [[nodiscard]] std::string_view text() const;
  [[nodiscard]] std::string string() const { return std::string(text()); }
  [[nodiscard]] std::string required_string() const;
  // Returns a string's text, or a number as JSON spells it.
  [[nodiscard]] std::string scalar() const;
  [[nodiscard]] Quantity quantity() const;
  // This takes 3.0 and 1e3 too, as some languages write every number so. The next two do not.
  [[nodiscard]] std::int64_t integer(std::int64_t min, std::int64_t max) const;
  [[nodiscard]] std::int64_t int64() const { return as<std::int64_t>("a number"); }
  [[nodiscard]] std::int32_t int32_or(std::int32_t if_null) const;
  [[nodiscard]] std::string json() const;

  // Each throws an error about this value: that it must be `expected`, or else just `why`.
  [[noreturn]] void reject(std::string_view expected) const;
  [[noreturn]] void refuse(std::string_view why) const;

 private:
  template <class Type>
  [[nodiscard]] Type as(std::string_view expected) const {
    Type result{};
    if (!passes_for_empty() && (is_absent_ || element_.get(result) != simdjson::SUCCESS))
      reject(expected);
    return result;
  }

  [[nodiscard]] bool passes_for_empty() const { return manner_ != Manner::strict && is_null(); }
  [[nodiscard]] bool is_number() const { return !is_absent_ && element_.is_number(); }
  [[nodiscard]] JsonValue member(std::string_view key, simdjson::dom::element element) const;
  void check_size(std::size_t size, std::size_t limit) const;
  [[nodiscard]] std::string path() const;

  simdjson::dom::element element_;
  simdjson::dom::element root_;
  std::string_view name_;
  // A path is worked out only for an error, from the address of the last key on the way here and
  // the position in that key's list.
  const char* last_key_ = nullptr;
  std::int32_t position_ = -1;
  Manner manner_;
  bool is_absent_ = false;
};

}  // namespace berth
