#include "queues/text.hpp"

#include <berth/limits.hpp>

#include "names.hpp"

namespace berth::queues {

std::string_view trim(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find(separator, start), text.size());
    pieces.push_back(trim(text.substr(start, end - start)));
    start = end + 1;
  }
  return pieces;
}

std::vector<std::string> split_list(std::string_view text) {
  std::vector<std::string> items;
  for (const auto item : split(text, ',')) {
    if (!item.empty()) items.emplace_back(item);
  }
  return items;
}

std::optional<bool> parse_flag(std::string_view text) {
  if (lower_case(trim(text)) == "true") return true;
  if (lower_case(trim(text)) == "false") return false;
  return std::nullopt;
}

std::string on_one_line(std::string_view text) {
  constexpr std::size_t shown_rule_bytes = 400;
  std::string line;
  for (const char character : trim(text)) {
    const bool continues_character = (static_cast<unsigned char>(character) & 0xc0) == 0x80;
    if (line.size() >= shown_rule_bytes && !continues_character) return line + "...";
    if (static_cast<unsigned char>(character) > ' ' && character != 0x7f) {
      line += character;
    } else if (!line.ends_with(' ')) {
      line += ' ';
    }
  }
  return line;
}

void Source::append(std::string_view piece, std::size_t first_line) {
  lines_.push_back({text_.size(), first_line});
  for (std::size_t i = 0; i < piece.size(); ++i) {
    if (piece[i] == '\n') lines_.push_back({text_.size() + i + 1, ++first_line});
  }
  text_ += piece;
}

std::size_t Source::line(std::size_t offset) const {
  const auto after = std::ranges::upper_bound(lines_, offset, {}, &Line::offset);
  return after == lines_.begin() ? 0 : std::prev(after)->number;
}

Origin Source::rule(std::size_t number, std::string_view part) const {
  return {file_, line(static_cast<std::size_t>(part.data() - text_.data())), number,
          on_one_line(part)};
}

void Findings::add(bool error, const Origin& origin, std::string message) {
  constexpr std::size_t most_findings = 4 * limits::queue_rules;
  if (!error && provenance_ == Provenance::stored) return;
  findings_.push_back(
      {error, origin.file, origin.line, origin.rule, origin.text, std::move(message)});
  errors_ += error ? 1 : 0;
  if (findings_.size() < most_findings) return;
  findings_.push_back({.error = true, .file = origin.file, .message = "too many problems to list"});
  throw QueueError(findings_);
}

void Findings::fail(const Origin& origin, std::string message, ErrorCode code) {
  error(origin, std::move(message));
  throw QueueError(sorted(), code);
}

std::vector<QueueFinding> Findings::sorted() const {
  std::vector<QueueFinding> findings = findings_;
  std::ranges::stable_sort(findings, {}, &QueueFinding::rule);
  return findings;
}

}  // namespace berth::queues
