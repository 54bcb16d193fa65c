#pragma once

// Delimited text as rows of trimmed cells, each row with its line.

#include <csv.h>

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace berth::inventory {

struct Row {
  std::size_t line = 0;  // on which it starts
  std::vector<std::string> cells{};

  // Up to the last cell that is not empty.
  [[nodiscard]] std::size_t width() const;
};

class Rows {
 public:
  // Rows before `first_line` are passed over. Misplaced quotes are an error if `strict`.
  Rows(std::string_view text, char delimiter, std::size_t first_line, bool strict);
  Rows(const Rows&) = delete;
  Rows& operator=(const Rows&) = delete;
  ~Rows();

  // The next row that is not blank, if any.
  std::optional<Row> next();
  // From now on, a line that starts with '#' is passed over even if it has a delimiter.
  void skip_comments() { skips_comments_ = true; }

 private:
  bool is_comment(std::string_view line);
  void read_row();

  csv_parser parser_{};
  std::string_view rest_;
  std::size_t line_;
  bool is_strict_;
  bool skips_comments_ = false;
  Row row_;
  bool row_ended_ = false;
};

}  // namespace berth::inventory
