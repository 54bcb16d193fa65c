#include "terminal.hpp"

#include <poll.h>
#include <unistd.h>
#include <berth/progress.hpp>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <cwchar>

namespace berth::tools {
namespace {

std::size_t display_width(std::string_view text) {
  std::size_t width = 0;
  while (!text.empty()) {
    const std::string_view character = take_character(text);
    std::mbstate_t state{};
    wchar_t code = 0;
    std::mbrtowc(&code, character.data(), character.size(), &state);
    width += std::max(wcwidth(code), 0);
  }
  return width;
}

void print_notice(Style style, std::string_view kind, std::string_view message) {
  std::fflush(stdout);
  const auto line =
      fmt::format("berth: {} {}\n", styled(style, kind, stderr), printable(message, "\n"));
  std::fputs(line.c_str(), stderr);
}

class ProgressLine {
 public:
  ~ProgressLine() {
    if (!step_.empty()) std::fputs(wipe_line, stderr);
  }

  void show(std::string_view step, std::uint64_t done, std::uint64_t total) {
    const auto now = std::chrono::steady_clock::now();
    if (step == step_ && now - shown_at_ < std::chrono::milliseconds(100)) return;
    step_ = step;
    shown_at_ = now;
    std::string text = wipe_line + printable(step);
    if (done != 0 || total != 0) text += ": " + grouped(done);
    if (total != 0) text += " of " + grouped(total);
    std::fputs(text.c_str(), stderr);
  }

 private:
  static constexpr const char* wipe_line = "\r\033[K";

  std::string step_;
  std::chrono::steady_clock::time_point shown_at_;
};

}  // namespace

bool has_colour(std::FILE* stream) {
  const auto variable = [](const char* name) -> std::string_view {
    const char* value = std::getenv(name);
    return value != nullptr ? value : "";
  };
  return variable("NO_COLOR").empty() && variable("TERM") != "dumb" && isatty(fileno(stream)) != 0;
}

std::string styled(Style style, std::string_view text, std::FILE* stream) {
  if (style == Style::plain || !has_colour(stream)) return std::string(text);
  constexpr std::array codes{0, 1, 2, 31, 32, 33};
  return fmt::format("\x1b[{}m{}\x1b[0m", codes.at(static_cast<std::size_t>(style)), text);
}

void print_lines(std::string_view text) {
  fmt::print("{}{}", printable(text, "\n"), text.ends_with('\n') ? "" : "\n");
}

void print(std::string_view line) {
  fmt::print("{}\n", line);
}

void print(const JsonWriter& object) {
  print(object.line());
}

void print_error(std::string_view message) {
  print_notice(Style::red, "error:", message);
}

void print_warnings(const std::vector<std::string>& warnings) {
  for (const auto& warning : warnings) print_notice(Style::yellow, "warning:", warning);
}

void flush_output() {
  if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return;
  throw Error(ErrorCode::system, fmt::format("cannot write output: {}", std::strerror(errno)));
}

bool output_is_closed() {
  pollfd output{.fd = STDOUT_FILENO, .events = 0, .revents = 0};
  return ::poll(&output, 1, 0) > 0;
}

std::string duration_text(std::chrono::milliseconds time) {
  const std::int64_t seconds = std::chrono::round<std::chrono::seconds>(time).count();
  if (seconds < 60) return fmt::format("{}s", seconds);
  if (seconds < 3600) return fmt::format("{}m{:02}s", seconds / 60, seconds % 60);
  const std::int64_t minutes = (seconds + 30) / 60;
  if (minutes < 1440) return fmt::format("{}h{:02}m", minutes / 60, minutes % 60);
  return fmt::format("{}d{:02}h", minutes / 1440, minutes % 1440 / 60);
}

std::string time_from_now(Instant time) {
  const auto now = std::chrono::floor<Instant::duration>(Instant::clock::now());
  return time <= now ? "now" : "in " + duration_text(time - now);
}

std::string usage_text(Resources in_use, Resources capacity) {
  for (const auto& [name, amount] : in_use) capacity.try_emplace(name);
  return joined(transformed(capacity, [&](const auto& each) {
    const auto& [name, total] = each;
    return fmt::format("{}={}/{}", name, in_use[name].to_string(), total.to_string());
  }));
}

std::string grouped(std::uint64_t number) {
  if (number < 1000) return std::to_string(number);
  return fmt::format("{},{:03}", grouped(number / 1000), number % 1000);
}

std::string counted(std::uint64_t number, std::string_view noun) {
  return fmt::format("{} {}{}", grouped(number), noun, number == 1 ? "" : "s");
}

std::string byte_size(std::uint64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  constexpr std::array units{"KiB", "MiB", "GiB", "TiB"};
  auto size = static_cast<double>(bytes) / 1024;
  std::size_t unit = 0;
  for (; size >= 1024 && unit + 1 < units.size(); ++unit) size /= 1024;
  return fmt::format("{:.1f} {}", size, units.at(unit));
}

std::string joined(const std::vector<std::string>& words, std::string_view separator) {
  std::string text;
  for (const std::string& word : words) text.append(separator).append(word);
  return text.erase(0, separator.size());
}

std::string joined(const Resources& resources) {
  const auto text_of = [](auto& each) { return each.first + "=" + each.second.to_string(); };
  return joined(transformed(resources, text_of));
}

std::string prefixed(std::string_view prefix, std::string_view text) {
  std::string whole(prefix);
  for (const char character : text) {
    whole += character;
    if (character == '\n') whole += prefix;
  }
  return whole;
}

std::string shortened(const std::vector<std::string>& names, std::size_t limit, std::size_t total) {
  const std::size_t shown = std::min(limit, names.size());
  const std::size_t hidden = std::max(total, names.size()) - shown;
  const auto text = printable(joined({names.data(), names.data() + shown}, ", "));
  return hidden == 0 ? text : fmt::format("{} and {} more", text, grouped(hidden));
}

std::string reasons_text(const std::vector<Reason>& reasons) {
  const auto text_of = [](const Reason& each) {
    const auto seen = each.on_node ? each.on_node->detail : "rejects " + grouped(each.rejected);
    return fmt::format("{} ({})", each.constraint, seen);
  };
  return joined(transformed(reasons, text_of), "; ");
}

TextTable::TextTable(std::vector<std::string> headings) {
  for (auto& heading : headings) {
    const bool right = heading.starts_with('>');
    const bool hidden = heading.ends_with('?');
    if (right) heading.erase(0, 1);
    if (hidden) heading.pop_back();
    columns_.push_back({.width = display_width(heading), .right = right, .hidden = hidden});
  }
  if (!headings.empty()) rows_.push_back({std::move(headings), Style::bold});
}

void TextTable::add(std::vector<std::string> cells, Style style) {
  columns_.resize(std::max(columns_.size(), cells.size()));
  for (std::size_t i = 0; i < cells.size(); ++i) {
    if (!cells[i].empty()) columns_[i].hidden = false;
    cells[i] = cells[i].empty() ? "-" : printable(cells[i]);
    columns_[i].width = std::max(columns_[i].width, display_width(cells[i]));
  }
  rows_.push_back({std::move(cells), style});
}

std::string TextTable::text() const {
  std::string text;
  for (const auto& [cells, style] : rows_) {
    std::string line;
    for (std::size_t i = 0; i < cells.size(); ++i) {
      if (columns_[i].hidden) continue;
      const std::string padding(columns_[i].width - display_width(cells[i]), ' ');
      line += columns_[i].right ? padding + cells[i] : cells[i] + padding;
      line += "  ";
    }
    line.erase(line.find_last_not_of(' ') + 1);
    text += styled(style, line) + '\n';
  }
  return text;
}

void TextTable::print() const {
  fmt::print("{}", text());
}

TextTable queue_table(const std::vector<QueueShare>& queues) {
  TextTable table{{"QUEUE", "USED/GUARANTEED", "CEILING?", ">SHARE", ">WAITING"}};
  for (const QueueShare& each : queues) {
    table.add({each.name, usage_text(each.used, each.guaranteed), joined(each.ceiling),
               each.guaranteed.empty() ? "" : fmt::format("{:.0f}%", 100 * each.share),
               grouped(each.waiting)});
  }
  return table;
}

void show_progress(const std::function<void()>& work) {
  if (isatty(STDERR_FILENO) != 1) return work();
  ProgressLine line;
  const Progress progress(std::bind_front(&ProgressLine::show, &line));
  work();
}

}  // namespace berth::tools
