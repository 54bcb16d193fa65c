#pragma once

// Output for people. Whatever a user named goes through printable() on its way to a terminal; the
// helpers here do that themselves.

#include <berth/quantity.hpp>

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <string>
#include <string_view>
#include <vector>

#include "json_writer.hpp"
#include "text.hpp"

namespace berth::tools {

enum class Style : std::uint8_t { plain, bold, dim, red, green, yellow };

// True for a terminal, unless NO_COLOR is set or TERM is "dumb".
bool has_colour(std::FILE* stream = stdout);
// `text` must be printable already.
std::string styled(Style style, std::string_view text, std::FILE* stream = stdout);

// Text of several lines, such as an explanation.
void print_lines(std::string_view text);
// As one line of standard output.
void print(const JsonWriter& object);
// To standard error.
void print_error(std::string_view message);
void print_warnings(const std::vector<std::string>& warnings);
// Throws if standard output could not take what was printed.
void flush_output();

std::string grouped(std::uint64_t number);                         // "12,345"
std::string counted(std::uint64_t number, std::string_view noun);  // "1 node", "2 nodes"
std::string byte_size(std::uint64_t bytes);                        // "1.5 MiB"
std::string joined(const std::vector<std::string>& words, std::string_view separator = ",");
std::string joined(const Resources& resources);  // "cpu=2,memory=4Gi"

// "n1, n2, n3 and 997 more": the first `limit` of `names`, which may themselves be only the first
// of `total`.
std::string shortened(const std::vector<std::string>& names, std::size_t limit = 10,
                      std::size_t total = 0);

// Aligned columns.
class TextTable {
 public:
  // A heading that starts with '>' aligns its column to the right. With none, no heading is shown.
  explicit TextTable(std::vector<std::string> headings = {});

  // An empty cell shows as "-".
  void add(std::vector<std::string> cells, Style style = Style::plain);

  [[nodiscard]] std::string text() const;
  void print() const;

 private:
  struct Row {
    std::vector<std::string> cells;
    Style style;
  };
  struct Column {
    std::size_t width = 0;
    bool right = false;
  };
  std::vector<Row> rows_;
  std::vector<Column> columns_;
};

}  // namespace berth::tools
