#pragma once

// Reads delimited text as rows of trimmed cells, each row with its line.

#include <csv.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "document.hpp"
#include "readers.hpp"

namespace berth::inventory {

struct Row {
  std::size_t line = 0;  // The row starts on this line.
  std::vector<std::string> cells{};

  // Counts the cells up to the last that is not empty.
  [[nodiscard]] std::size_t width() const {
    std::size_t count = cells.size();
    while (count > 0 && cells[count - 1].empty()) --count;
    return count;
  }
};

class Rows {
 public:
  // Rows before `first_line` are passed over. Misplaced quotes are an error if `strict`.
  Rows(std::string_view text, char delimiter, std::size_t first_line, bool strict)
      : rest_(text), line_(first_line), is_strict_(strict) {
    for (std::size_t line = 1; line < first_line; ++line) take_line(rest_);
    csv_init(&parser_, CSV_REPALL_NL | (strict ? CSV_STRICT | CSV_STRICT_FINI : 0));
    csv_set_delim(&parser_, delimiter);
    csv_set_blk_size(&parser_, 1 << 16);
  }

  Rows(const Rows&) = delete;
  Rows& operator=(const Rows&) = delete;
  ~Rows() { csv_free(&parser_); }

  // Returns the next row that is not blank, if any.
  std::optional<Row> next() {
    while (!rest_.empty()) {
      if (std::string_view after = rest_; is_comment(take_line(after))) {
        rest_ = after;
        ++line_;
        continue;
      }
      read_row();
      if (row_.width() > 0) return std::move(row_);
    }
    return std::nullopt;
  }

  // From now on, a line that starts with '#' is passed over even if it has a delimiter.
  void skip_comments() { skips_comments_ = true; }

 private:
  // A comment is not CSV, so a quote in it opens nothing. But a heading or a cell may start with
  // '#'.
  bool is_comment(std::string_view line) {
    line.remove_prefix(std::min(line.find_first_not_of(' '), line.size()));
    return line.starts_with('#') &&
           (skips_comments_ || std::ranges::count(line, csv_get_delim(&parser_)) == 0 ||
            (!is_strict_ && std::ranges::count(line, '"') % 2 == 1));
  }

  // libcsv knows no line numbers, so it is fed a line at a time.
  void read_row() {
    const auto on_cell = [](void* data, std::size_t size, void* self) {
      static_cast<Rows*>(self)->row_.cells.emplace_back(trimmed({static_cast<char*>(data), size}));
    };
    const auto on_row = [](int /*terminator*/, void* self) {
      static_cast<Rows*>(self)->row_ended_ = true;
    };
    row_ = {.line = line_};
    for (row_ended_ = false; !row_ended_; ++line_) {
      const std::string_view line = take_line(rest_);
      const bool sound = line.empty() ? csv_fini(&parser_, on_cell, on_row, this) == 0
                                      : csv_parse(&parser_, line.data(), line.size(), on_cell,
                                                  on_row, this) == line.size();
      if (!sound) {
        document::refuse_line(row_.line,
                              fmt::format("cell {} has a stray or unclosed quote; inside a quoted "
                                          "cell, write a quote as \"\"",
                                          row_.cells.size() + 1),
                              ErrorCode::syntax);
      }
      if (line.empty()) break;
    }
  }

  csv_parser parser_{};
  std::string_view rest_;
  std::size_t line_;
  bool is_strict_;
  bool skips_comments_ = false;
  Row row_;
  bool row_ended_ = false;
};

}  // namespace berth::inventory
