#include "rows.hpp"

#include <fmt/core.h>

#include <utility>

#include "document.hpp"
#include "readers.hpp"

namespace berth::inventory {

std::size_t Row::width() const {
  std::size_t count = cells.size();
  while (count > 0 && cells[count - 1].empty()) --count;
  return count;
}

Rows::Rows(std::string_view text, char delimiter, std::size_t first_line, bool strict)
    : rest_(text), line_(first_line) {
  for (std::size_t line = 1; line < first_line; ++line) take_line(rest_);
  csv_init(&parser_, CSV_REPALL_NL | (strict ? CSV_STRICT | CSV_STRICT_FINI : 0));
  csv_set_delim(&parser_, delimiter);
  csv_set_blk_size(&parser_, 1 << 16);
}

Rows::~Rows() {
  csv_free(&parser_);
}

std::optional<Row> Rows::next() {
  while (!rest_.empty()) {
    read_row();
    if (row_.width() > 0) return std::move(row_);
  }
  return std::nullopt;
}

// libcsv knows no line numbers, so it is fed a line at a time.
void Rows::read_row() {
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
                                    : csv_parse(&parser_, line.data(), line.size(), on_cell, on_row,
                                                this) == line.size();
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

}  // namespace berth::inventory
