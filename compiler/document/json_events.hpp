#pragma once

// Reads JSON that people edit, as events that say where they are.
//
// nlohmann's event parser reads it, not simdjson, which reads all that programs write: simdjson
// takes no comments, and cannot say where an unclosed string or a stray control character is.

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace berth::document {

// In each call, `offset` is that of the last character that was read.
class JsonListener {
 public:
  enum class Token : std::uint8_t { null, flag, number, string, key, object, array, close };

  virtual ~JsonListener() = default;

  // `text` is empty for an object, an array and their close.
  virtual void on_token(Token token, const std::string& text, std::size_t offset) = 0;
  // This must throw.
  virtual void refuse(std::string_view cause, std::size_t offset) = 0;
};

enum class JsonForm : std::uint8_t { one_with_comments, several };

void read_json_events(std::string_view text, JsonForm form, JsonListener& listener);

}  // namespace berth::document
