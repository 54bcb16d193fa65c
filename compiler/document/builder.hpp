#pragma once

// Turns a parser's events into Values, and bounds what a document can cost.

#include <unordered_map>

#include "document.hpp"

namespace berth::document {

// Names a value for later aliases, unless it is empty.
using Anchor = std::string_view;

class Builder {
 public:
  Builder(const Receiver& receiver, std::size_t text_bytes);

  // In a map, keys and values take turns.
  void scalar(Value::Kind kind, std::size_t line, std::string text, Anchor anchor = {});
  void open(Value::Kind kind, std::size_t line, Anchor anchor = {});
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
    Measured whole{};
    std::string anchor{};
    std::vector<Value> children{};
    std::optional<Value> key{};  // that waits for its value
    bool has_merge = false;
  };

  void add(Measured child, Anchor anchor);
  void check_depth(std::size_t line, std::size_t depth) const;
  [[nodiscard]] bool in_streamed_items() const;
  void add_to_map(Unfinished& map, Value value) const;
  [[nodiscard]] Value as_key(Value value) const;
  void settle_repeats(std::vector<Value>& entries) const;
  void report_repeat(const Value& earlier, const Value& later) const;

  const Receiver& receiver_;
  std::size_t alias_bytes_left_;
  std::vector<Unfinished> unfinished_;  // outermost first
  std::unordered_map<std::string, Measured> anchors_;
};

}  // namespace berth::document
