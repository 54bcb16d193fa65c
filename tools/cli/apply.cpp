#include <berth/limits.hpp>
#include <berth/operations.hpp>

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>

#include "descriptor.hpp"
#include "table_command.hpp"
#include "terminal.hpp"

namespace berth::tools {
namespace {

// Lines of input, which no library call gives with both a bound on their size and a say in when to
// wait: standard output is flushed first, so a caller that waits for its reply gets it.
class LineReader {
 public:
  explicit LineReader(int descriptor) : descriptor_(descriptor) {}

  // False at the end. Of a line past the limit, only enough is kept to show that it is.
  bool next(std::string& line) {
    line.clear();
    while (!unread_.empty() || refill()) {
      const std::size_t end = unread_.find('\n');
      line += unread_.substr(0, std::min(end, limits::line_bytes + 1 - line.size()));
      if (end != std::string_view::npos) {
        unread_.remove_prefix(end + 1);
        return true;
      }
      unread_ = {};
    }
    return !line.empty();
  }

 private:
  bool refill() {
    if (ended_) return false;
    flush_output();
    const auto size =
        checked(read(descriptor_, buffer_.data(), buffer_.size()), "cannot read the operations");
    unread_ = {buffer_.data(), static_cast<std::size_t>(size)};
    ended_ = size == 0;
    return !ended_;
  }

  int descriptor_;
  std::vector<char> buffer_ = std::vector<char>(1 << 16);
  std::string_view unread_;
  bool ended_ = false;
};

bool is_blank(std::string_view line) {
  if (line.size() > limits::line_bytes) return false;
  line = without_byte_order_mark(line);
  return line.find_first_not_of(" \t\r") == std::string_view::npos;
}

class Apply final : public TableCommand {
  void declare(Arguments& arguments) override {
    TableCommand::declare(arguments);
    arguments.add("[FILE]", "One JSON operation a line (standard input by default)", file_);
    arguments.flag("--read-only", "Refuse the operations that write", read_only_);
  }

  Status run() override {
    Operations operations{open_table()};
    const Descriptor input{file_ == "-" ? dup(STDIN_FILENO) : open(file_.c_str(), O_RDONLY),
                           fmt::format("cannot open '{}'", file_)};
    LineReader reader{input.number()};
    Status status = Status::done;
    for (std::string line; reader.next(line);) {
      if (is_blank(line)) continue;
      const Reply reply = operations.apply(line);
      std::puts(reply.line.c_str());
      if (!reply.ok) status = Status::error;
    }
    return status;
  }

  // Someone who may only read the table can still ask questions.
  [[nodiscard]] Table open_table() const {
    try {
      return attach(read_only_);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::permission) throw;
      return open_to_read();
    }
  }

  std::string file_ = "-";
  bool read_only_ = false;
};

const Subcommand<Apply> apply{
    "apply", "Read JSON operations, and print one reply for each",
    R"(echo '{"op":"node","name":"n1","rack":"/r1","capacity":{"cpu":32}}' | berth apply prod)"
    "\nberth apply prod operations.jsonl"};

}  // namespace
}  // namespace berth::tools
