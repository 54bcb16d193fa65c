// Reads CSV and TSV: a header that names the columns, then a node on each row.

#include <csv.h>
#include <re2/re2.h>
#include <berth/limits.hpp>

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "readers.hpp"

namespace berth::inventory {
namespace {

struct Row {
  std::size_t line = 0;  // The row starts on this line.
  std::vector<std::string> cells{};

  // Counts the cells up to the last that is not empty.
  [[nodiscard]] std::size_t width() const {
    std::size_t count = cells.size();
    while (count > 0 && cells[count - 1].empty()) --count;
    return count;
  }
  [[nodiscard]] bool is_comment() const { return cells.front().starts_with('#'); }
};

// Reads delimited text as rows of trimmed cells.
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

  // Returns the next row that is not blank, if any. With `skips_comments`, a line that starts with
  // '#' is passed over even if it has a delimiter.
  std::optional<Row> next(bool skips_comments = false) {
    while (!rest_.empty()) {
      if (std::string_view after = rest_; is_comment(take_line(after), skips_comments)) {
        rest_ = after;
        ++line_;
        continue;
      }
      read_row();
      if (row_.width() > 0) return std::move(row_);
    }
    return std::nullopt;
  }

 private:
  // A comment is not CSV, so a quote in it opens nothing. But a heading or a cell may start with
  // '#'.
  bool is_comment(std::string_view line, bool skips_comments) {
    line.remove_prefix(std::min(line.find_first_not_of(' '), line.size()));
    return line.starts_with('#') &&
           (skips_comments || std::ranges::count(line, csv_get_delim(&parser_)) == 0 ||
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
        refuse_line(row_.line,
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
  Row row_;
  bool row_ended_ = false;
};

bool is_name_heading(const std::string& heading, const DelimitedOptions& options) {
  if (options.name_column.empty()) return is_among(heading, {"name", "host", "hostname", "node"});
  return lower_case(heading) == lower_case(options.name_column);
}

struct Header {
  Row row;
  char delimiter = ',';
  std::size_t title_line = 0;  // This is the first line above that has a title, if any.
};

// Finds the first row with a name column, unless a wider one follows at once. What is above it must
// be narrower to pass for a title: otherwise that is the header, and this a node called "node".
std::optional<Header> find_header_with(char delimiter, std::string_view text,
                                       const DelimitedOptions& options) {
  const auto has_name = [&](const Row& row) {
    return std::ranges::any_of(row.cells,
                               [&](auto& cell) { return is_name_heading(cell, options); });
  };
  constexpr std::size_t max_title_rows = 50;
  Rows rows(text, delimiter, 1, false);
  std::optional<Header> found;
  std::size_t title_line = 0;
  std::size_t title_width = 0;
  for (std::size_t count = 0; count < max_title_rows; ++count) {
    const auto row = rows.next();
    if (!row) break;
    // A heading may start with '#', but any header below shows that line to be a comment.
    if (row->is_comment()) {
      if (!found && has_name(*row)) found = Header{*row, delimiter, title_line};
      continue;
    }
    if (has_name(*row) && (row->width() > title_width || title_width == 1) &&
        (!found || row->width() > found->row.width() || found->row.is_comment())) {
      found = Header{*row, delimiter, title_line};
    } else if (found && (!found->row.is_comment() || row->width() >= found->row.width())) {
      break;
    }
    if (title_line == 0) title_line = row->line;
    title_width = std::max(title_width, row->width());
  }
  return found;
}

Header find_header(std::string_view text, char usual_delimiter, const DelimitedOptions& options) {
  const std::string delimiters =
      options.delimiter ? std::string{*options.delimiter} : usual_delimiter + std::string(",;\t|");
  std::optional<Header> widest;
  for (const char delimiter : delimiters) {
    auto header = find_header_with(delimiter, text, options);
    if (header && (!widest || header->row.width() > widest->row.width()))
      widest = std::move(header);
  }
  if (widest) return *widest;
  const std::string_view first = trimmed(text).substr(0, trimmed(text).find('\n'));
  const auto wanted =
      options.name_column.empty() ? "name, host, hostname or node" : quote(options.name_column);
  refuse_line(1 + std::ranges::count(text.substr(0, text.find(first)), '\n'),
              fmt::format("found no header with a column called {} in a file that starts with {}; "
                          "--name-column and --delimiter say how to read it",
                          wanted, quote(first)));
}

// Finds the column that names the nodes. `name` outranks its synonyms, which are then labels.
std::size_t find_name_column(const Row& header, const DelimitedOptions& options) {
  std::vector<std::size_t> found;
  for (std::size_t at = 0; at < header.cells.size(); ++at) {
    if (!is_name_heading(header.cells[at], options)) continue;
    if (lower_case(header.cells[at]) == "name") return at;
    found.push_back(at);
  }
  if (found.size() > 1) {
    refuse_line(header.line,
                fmt::format("either {} or {} could name the nodes: choose with --name-column",
                            quote(header.cells[found[0]]), quote(header.cells[found[1]])));
  }
  return found.front();
}

struct Column {
  enum class Use : std::uint8_t { none, name, rack, partition, resource, devices, label };
  Use use = Use::none;
  std::string key{};
  std::string suffix{};  // This makes a quantity of a bare number.
};

// Reads headings such as "vCPUs", "cpu_milli", "# of GPUs" and "RAM (GB)". Memory is built and sold
// in powers of two, so its GB is taken for GiB.
std::optional<Column> resource_column(const std::string& heading) {
  static const RE2 form(
      "(?:total|num|number)?(?:of)?(?:"
      "(v?cpus?|v?cores|gpus?)(?:total|count|v?cores|(m|millis?|millicores))?|"
      "(?:mem|memory|ram)(?:total|size)?(?:in)?(?:bytes|([kmgt])i?b?)?)");
  static const RE2 punctuation("[-[:space:]_.,/#()[\\]\u00a0\uff08\uff09]");
  std::string words = lower_case(heading.substr(0, 100));
  RE2::GlobalReplace(&words, punctuation, "");
  std::string counted;
  std::string milli;
  std::string size;
  if (!RE2::FullMatch(words, form, &counted, &milli, &size)) return std::nullopt;
  const std::string name = counted.empty() ? "memory" : counted.starts_with('g') ? "gpu" : "cpu";
  if (size.empty()) return Column{Column::Use::resource, name, milli.empty() ? "" : "m"};
  return Column{Column::Use::resource, name, {static_cast<char>(std::toupper(size[0])), 'i'}};
}

// A column called just cpu, memory or gpu outranks its synonyms, which are then labels.
Column interpret(const std::string& heading, const Row& header, const DelimitedOptions& options) {
  const std::string lower = lower_case(heading);
  const bool usual = is_among(heading, {"cpu", "memory", "gpu"});
  if (heading.empty()) return {};
  if (is_among(heading, options.device_columns))
    return {Column::Use::devices, usual ? lower : heading};
  if (options.capacity_columns.empty() ? usual : is_among(heading, options.capacity_columns))
    return {Column::Use::resource, usual ? lower : heading};
  const auto named = options.capacity_columns.empty() ? resource_column(heading) : std::nullopt;
  if (named && !is_among(named->key, header.cells)) return *named;
  if (lower == "rack") return {Column::Use::rack, lower};
  if (lower == "partition") return {Column::Use::partition, lower};
  return {Column::Use::label, heading};
}

class Reader {
 public:
  Reader(Header header, const DelimitedOptions& options)
      : header_(std::move(header)), name_at_(find_name_column(header_.row, options)) {
    header_.row.cells.resize(header_.row.width());
    require_columns("--capacity-columns", options.capacity_columns);
    require_columns("--device-columns", options.device_columns);
    for (const auto& heading : header_.row.cells) {
      const std::string unit =
          columns_.emplace_back(interpret(heading, header_.row, options)).suffix;
      if (!unit.ends_with('i') || lower_case(heading).find(lower_case(unit)) != std::string::npos)
        continue;
      warn(header_.row.line, fmt::format("column {} is taken to be in {}B", quote(heading), unit));
    }
    columns_[name_at_] = {Column::Use::name, header_.row.cells[name_at_]};
    check_columns();
  }

  Inventory read(std::string_view text) && {
    Rows rows(text, header_.delimiter, header_.row.line, true);
    rows.next();
    const bool hash_is_data = name_at_ != 0 && columns_[0].use == Column::Use::label;
    while (const auto row = rows.next(!hash_is_data)) {
      const bool commented = row->is_comment() && (!hash_is_data || row->width() == 1);
      // The header comes again where exports were joined end to end.
      const auto filled = std::span(row->cells).first(row->width());
      if (!commented && !std::ranges::equal(filled, header_.row.cells)) add(*row);
    }
    warn_of_unitless_memory();
    return std::move(inventory_);
  }

 private:
  void require_columns(std::string_view option, const std::vector<std::string>& headings) const {
    for (const auto& wanted : headings) {
      if (is_among(wanted, header_.row.cells)) continue;
      refuse_line(header_.row.line, fmt::format("{}: the header has no {}", option, quote(wanted)));
    }
  }

  void check_columns() {
    if (header_.title_line != 0) {
      warn(header_.title_line,
           fmt::format("passed over as a title: the header is on line {}", header_.row.line));
    }
    std::unordered_set<std::string> seen;
    for (const auto& [use, key, suffix] : columns_) {
      if (use == Column::Use::none) continue;
      document::within(header_.row.line, [&name = key] { checked_name(name); });
      const bool again =
          use == Column::Use::label && lower_case(key) == lower_case(columns_[name_at_].key);
      if (again || !seen.insert(key).second) {
        refuse_line(header_.row.line, "duplicate column " + quote(key) + ": rename one of the two");
      }
      if (use == Column::Use::label && key.find_first_of(" \n,:;()[]=!<>") != std::string::npos) {
        warn(header_.row.line,
             fmt::format("column {} is a label that no selector can name", quote(key)));
      }
    }
  }

  void add(const Row& row) {
    // A short row may have lost any of its cells, not only the last.
    if (row.cells.size() < columns_.size() || row.width() > columns_.size()) {
      refuse_line(row.line, fmt::format("the row that starts with {} has {} cell(s), but the "
                                        "header on line {} has {}",
                                        quote(row.cells.front()), row.cells.size(),
                                        header_.row.line, columns_.size()));
    }
    NodeUpdate update{.merge_keys = true};
    for (std::size_t at = 0; at < columns_.size(); ++at) {
      if (row.cells[at].empty() && at != name_at_) continue;
      const auto place = [&] {
        const std::string& heading = header_.row.cells[at];
        return fmt::format("line {}: column {}", row.line,
                           heading.empty() ? std::to_string(at + 1) : quote(heading));
      };
      document::within(place, [&] { set(update, columns_[at], row.cells[at]); });
      // Role groups often select their nodes by this label.
      if (header_.row.cells[at] == "cores" && columns_[at].key == "cpu") {
        set(update, {Column::Use::label, "cores"}, row.cells[at]);
      }
    }
    inventory_.nodes.push_back({std::move(update), row.line});
  }

  void set(NodeUpdate& update, const Column& column, const std::string& cell) const {
    switch (column.use) {
      case Column::Use::none:
        refuse(quote(cell) + " has no heading above it");
      case Column::Use::name:
        update.name = node_name(cell);
        break;
      case Column::Use::rack:
        update.rack = checked_name(cell);
        break;
      case Column::Use::partition:
        update.partition = checked_name(cell);
        break;
      case Column::Use::resource:
        if (!update.capacity) update.capacity.emplace();
        update.capacity->emplace(column.key, amount(cell, column.suffix));
        break;
      case Column::Use::devices:
        if (!update.devices) update.devices.emplace();
        update.devices->emplace(column.key, device_count(cell));
        break;
      case Column::Use::label:
        if (!update.labels) update.labels.emplace();
        update.labels->emplace(column.key, checked_value(cell));
        break;
    }
  }

  // Notes and totals under a table would otherwise become nodes.
  static std::string node_name(const std::string& cell) {
    static const std::vector<std::string> totals{"total", "totals", "total:", "grand total", "sum"};
    if (cell.find_first_of(" \t\n") != std::string::npos || is_among(cell, totals)) {
      refuse(quote(cell) +
             " reads like a note or a total, not a node's name: delete the row, "
             "or write the name without blanks");
    }
    return checked_name(cell);
  }

  [[nodiscard]] Quantity amount(const std::string& cell, std::string_view suffix = {}) const {
    // Where spreadsheets save with semicolons, a point often groups thousands.
    const auto point = cell.find_first_not_of("0123456789");
    if (header_.delimiter == ';' && point >= 1 && point <= 3 && cell.size() == point + 4 &&
        cell[point] == '.' && cell[0] != '0' && cell.find_last_not_of("0123456789") == point) {
      refuse(fmt::format("{0} is ambiguous in a file with semicolons: write {1} or {1}m",
                         quote(cell), cell.substr(0, point) + cell.substr(point + 1)));
    }
    const bool is_bare = cell.find_first_not_of("0123456789.") == std::string::npos;
    return is_bare ? cell + std::string(suffix) : cell;
  }

  [[nodiscard]] std::uint32_t device_count(const std::string& cell) const {
    const std::int64_t thousandths = amount(cell).thousandths();
    if (thousandths % 1000 == 0 && std::cmp_less_equal(thousandths / 1000, limits::devices)) {
      return static_cast<std::uint32_t>(thousandths / 1000);
    }
    refuse(fmt::format("{} is not a whole number of devices, from 0 to {}", quote(cell),
                       limits::devices));
  }

  // Only the first such node draws a warning.
  void warn_of_unitless_memory() {
    constexpr std::int64_t least_likely_bytes = 16 << 20;
    for (const auto& [update, line] : inventory_.nodes) {
      if (!update.capacity || !update.capacity->contains("memory")) continue;
      const std::int64_t thousandths = update.capacity->at("memory").thousandths();
      if (thousandths == 0 || thousandths / 1000 >= least_likely_bytes) continue;
      return warn(line,
                  fmt::format("memory is only {} bytes; if that is not meant, add a unit: 128Gi",
                              thousandths / 1000));
    }
  }

  void warn(std::size_t line, std::string_view what) {
    inventory_.warnings.push_back(fmt::format("line {}: {}", line, what));
  }

  Header header_;
  std::size_t name_at_;
  std::vector<Column> columns_;
  Inventory inventory_;
};

}  // namespace

Inventory read_delimited(std::string_view text, char usual_delimiter,
                         const DelimitedOptions& options) {
  return Reader(find_header(text, usual_delimiter, options), options).read(text);
}

}  // namespace berth::inventory
