#pragma once

// How the commands read what they are given. They turn a file into text only here. The text is
// UTF-8, with '\n' for every line break, and without the byte-order marks that start a file, or a
// line where files were joined.

#include <iconv.h>

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>

#include "descriptor.hpp"
#include "text.hpp"

namespace berth::tools {

// Reads "90s", "2h" or "1h30m".
std::chrono::milliseconds duration_in(const std::string& text);

// Takes one value of --encoding: iconv's NAME for every file, or FILE=NAME for that one.
void choose_encoding(const std::string& choice);

// Reads a file, or standard input for "-", as its bytes arrive.
class TextReader {
 public:
  explicit TextReader(const std::string& path, void (*before_waiting)() = nullptr);

  // Returns the next line break, or else all or part of a line, or nothing at the end of the file.
  // A byte that the encoding does not allow becomes a NUL, which no text has.
  std::string_view next();
  // Says why text that has a NUL is refused.
  [[nodiscard]] std::string encoding_error() const;

 private:
  void refill();

  std::string failure_;
  void (*before_waiting_)();
  std::string encoding_;
  Descriptor file_;
  std::unique_ptr<void, int (*)(iconv_t)> converter_;
  std::string bytes_;  // These have been read, and not yet converted.
  std::string text_;
  std::string_view unread_;  // This is the rest of `text_`.
  char last_ = '\n';
  bool ended_ = false;
};

// Returns the whole text of a file. Only what `cut` leaves of it has to be in the encoding. Of a
// file past `limit`, only enough is read to show that it is.
std::string read_input(const std::string& path, const std::function<void(std::string&)>& cut = {},
                       std::size_t limit = SIZE_MAX);

// Returns what messages call the file.
std::string input_name(const std::string& path);

}  // namespace berth::tools
