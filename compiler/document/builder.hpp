#pragma once

// Turns a parser's events into Values, and bounds what a document can cost.

#include <cstddef>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "document.hpp"

namespace berth::document {

// Names a value for later aliases.
using Anchor = std::size_t;
inline constexpr Anchor no_anchor = 0;

class Builder {
 public:
  Builder(const Receiver& receiver, std::size_t text_bytes);

  // In a map, keys and values take turns.
  void scalar(Value::Kind kind, std::size_t line, std::string text, Anchor anchor = no_anchor);
  void open(Value::Kind kind, std::size_t line, Anchor anchor = no_anchor);
  void close();
  void alias(std::size_t line, Anchor anchor);

 private:
  // A value, and what it would come to with every alias written out.
  struct Measured {
    Value value;
    std::size_t bytes = 0;
    std::size_t depth = 0;
  };
  struct Unfinished {
    Measured whole;
    Anchor anchor = no_anchor;
    std::vector<Value> children{};
    std::optional<Value> key{};     // that waits for its value
    std::optional<Value> merged{};  // the value of `<<`
  };

  void add(Measured child, Anchor anchor);
  void check_depth(std::size_t line, std::size_t depth) const;
  [[nodiscard]] bool in_streamed_items() const;
  static void add_to_map(Unfinished& map, Value value);

  const Receiver& receiver_;
  std::size_t alias_bytes_left_;
  std::vector<Unfinished> unfinished_;  // outermost first
  std::unordered_map<Anchor, Measured> anchors_;
};

}  // namespace berth::document
