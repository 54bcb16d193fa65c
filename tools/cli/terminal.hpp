#pragma once

// These print for people. Whatever a user named goes through printable() on its way to a terminal;
// the helpers here do that themselves.

#include <fmt/core.h>
#include <berth/answer.hpp>

#include <cstdio>

#include "json_writer.hpp"
#include "names.hpp"

namespace berth::tools {

enum class Style : std::uint8_t { plain, bold, dim, red, green, yellow };

// A terminal has colour, unless NO_COLOR is set or TERM is "dumb".
bool has_colour(std::FILE* stream = stdout);
// `text` must be printable already.
std::string styled(Style style, std::string_view text, std::FILE* stream = stdout);

void print_lines(std::string_view text);
// Each prints one line to standard output. The text must be printable already.
void print(std::string_view line);
void print(const JsonWriter& object);
// These two print to standard error.
void print_error(std::string_view message);
void print_warnings(const std::vector<std::string>& warnings);
// Throws if standard output could not take what was printed.
void flush_output();
// A quiet table gives no write to fail, so a pipeline would otherwise never end.
bool output_is_closed();

std::string duration_text(std::chrono::milliseconds time);  // "2h05m"
std::string time_from_now(Instant time);                    // "in 2h05m", "now"

std::string grouped(std::uint64_t number);                         // "12,345"
std::string counted(std::uint64_t number, std::string_view noun);  // "1 node", "2 nodes"
std::string byte_size(std::uint64_t bytes);                        // "1.5 MiB"
std::string joined(const std::vector<std::string>& words, std::string_view separator = ",");
std::string joined(const Resources& resources);  // "cpu=2,memory=4Gi"

// Puts `prefix` at the start of the text, and after each of its line breaks.
std::string prefixed(std::string_view prefix, std::string_view text);

// Returns what is used of each capacity, as "cpu=4/32".
std::string usage_text(Resources in_use, Resources capacity);
// Returns "n1, n2, n3 and 997 more": the first `limit` of `names`, which may themselves be only the
// first of `total`.
std::string shortened(const std::vector<std::string>& names, std::size_t limit = 10,
                      std::size_t total = 0);

// Gives each constraint on one line, with what it saw or else how many nodes it rejects.
std::string reasons_text(const std::vector<Reason>& reasons);

class TextTable {
 public:
  // A heading that starts with '>' aligns its column to the right. One that ends with '?' leaves
  // its column out if every cell is empty. Without headings, the first row is like any other.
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
    bool hidden = false;
  };
  std::vector<Row> rows_;
  std::vector<Column> columns_;
};

TextTable queue_table(const std::vector<QueueShare>& queues);

// Runs `work`, and meanwhile shows what the library reports on one line of standard error, which
// is wiped at the end. Nothing is shown unless that is a terminal.
void show_progress(const std::function<void()>& work);

template <class Work>
auto with_progress(const Work& work) {
  decltype(work()) result{};
  show_progress([&] { result = work(); });
  return result;
}

}  // namespace berth::tools
