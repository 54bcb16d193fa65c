#pragma once

// Text that remembers where it came from, and the findings that point back at it.

#include <berth/queues.hpp>

namespace berth::queues {

inline constexpr std::string_view blanks = " \t\r\n";

std::string_view trim(std::string_view text);
// Trimmed pieces, empty ones included.
std::vector<std::string_view> split(std::string_view text, char separator);
// The trimmed items of a comma list, without empty ones.
std::vector<std::string> split_list(std::string_view text);
// "true" or "false", in any case.
std::optional<bool> parse_flag(std::string_view text);

// What a finding is about.
struct Origin {
  std::string file{};
  std::size_t line = 0;
  std::size_t rule = 0;
  std::string text{};
};

// A file, or a value within one. A value may be in pieces, with comments between them.
class Source {
 public:
  explicit Source(std::string file) : file_(std::move(file)) {}
  Source(std::string file, std::string_view text) : Source(std::move(file)) { append(text, 1); }

  void append(std::string_view piece, std::size_t first_line);

  [[nodiscard]] const std::string& file() const { return file_; }
  [[nodiscard]] std::string_view text() const { return text_; }
  [[nodiscard]] std::size_t line(std::size_t offset) const;
  [[nodiscard]] Origin at(std::size_t offset) const { return {file_, line(offset)}; }
  // `part` is a view into text().
  [[nodiscard]] Origin rule(std::size_t number, std::string_view part) const;

 private:
  struct Line {
    std::size_t offset;
    std::size_t number;
  };
  std::string file_;
  std::string text_;
  std::vector<Line> lines_;
};

// `text` on one line, with each run of white space as one blank.
std::string on_one_line(std::string_view text);

// Stored text is what a table holds. An earlier release may have accepted more than this one does.
enum class Provenance : std::uint8_t { user, stored };

class Findings {
 public:
  explicit Findings(Provenance provenance = Provenance::user) : provenance_(provenance) {}

  void error(const Origin& origin, std::string message) { add(true, origin, std::move(message)); }
  void warn(const Origin& origin, std::string message) { add(false, origin, std::move(message)); }
  // For a fault that an earlier release let into tables. The caller goes on as that release did.
  void error_unless_stored(const Origin& origin, std::string message) {
    if (provenance_ == Provenance::user) error(origin, std::move(message));
  }
  // For an error after which nothing more can be read: throws all that was found.
  [[noreturn]] void fail(const Origin& origin, std::string message,
                         ErrorCode code = ErrorCode::syntax);

  [[nodiscard]] Provenance provenance() const { return provenance_; }
  [[nodiscard]] std::size_t errors() const { return errors_; }
  // In the order of the rules.
  [[nodiscard]] std::vector<QueueFinding> sorted() const;

 private:
  void add(bool error, const Origin& origin, std::string message);

  Provenance provenance_;
  std::vector<QueueFinding> findings_;
  std::size_t errors_ = 0;
};

}  // namespace berth::queues
