#include <berth/limits.hpp>
#include <berth/operations.hpp>

#include <cstdio>

#include "input.hpp"
#include "table_command.hpp"
#include "terminal.hpp"

namespace berth::tools {
namespace {

// False at the end. Of a line past the limit, only enough is kept to show that it is.
bool read_line(TextReader& input, std::string& line) {
  line.clear();
  for (std::string_view piece; (piece = input.next()) != "\n";) {
    if (piece.empty()) return !line.empty();
    line += piece.substr(0, limits::line_bytes + 1 - line.size());
  }
  return true;
}

bool is_blank(std::string_view line) {
  return line.size() <= limits::line_bytes &&
         line.find_first_not_of(" \t") == std::string_view::npos;
}

class Apply final : public TableCommand {
  void declare(Arguments& arguments) override {
    TableCommand::declare(arguments);
    arguments.add("[FILE]", "One JSON operation a line (standard input by default)", file_);
    arguments.encoding();
    arguments.flag("--read-only", "Refuse the operations that write", read_only_);
  }

  Status run() override {
    Operations operations{open_table()};
    // The output is flushed before each wait, so a caller that waits for its reply gets it.
    TextReader input{file_, flush_output};
    Status status = Status::done;
    for (std::string line; read_line(input, line);) {
      if (is_blank(line)) continue;
      const Reply reply =
          line.find('\0') == std::string::npos
              ? operations.apply(line)
              : Reply{.line = to_json(Error(ErrorCode::syntax, input.encoding_error()))};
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
