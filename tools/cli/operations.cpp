// These subcommands read and print JSON operations.

#include <berth/feed.hpp>
#include <berth/limits.hpp>

#include "command.hpp"

namespace berth::tools {
namespace {

// Returns false at the end. Of a line past the limit, only enough is kept to show that it is.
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

// Someone who may only read the table can still ask questions.
Table open_as_allowed(const Command& command, bool read_only) {
  try {
    return command.open(read_only);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::permission) throw;
    return command.open_to_read();
  }
}

Status run_apply(TableCommand& command) {
  std::string file = "-";
  bool read_only = false;
  command.add("[FILE]", "One JSON operation a line (standard input by default)", file);
  command.add_encoding();
  command.flag("--read-only", "Refuse the operations that write", read_only);
  command.parse();

  Operations operations{open_as_allowed(command, read_only)};
  // The output is flushed before each wait, so a caller that waits for its reply gets it.
  TextReader input{file, flush_output};
  Status status = Status::done;
  for (std::string line; read_line(input, line);) {
    if (is_blank(line)) continue;
    const Reply answer =
        line.find('\0') == std::string::npos
            ? operations.apply(line)
            : Reply{.line = to_json(Error(ErrorCode::syntax, input.encoding_error()))};
    std::puts(answer.line.c_str());
    if (!answer.ok) status = Status::error;
  }
  return status;
}

void print_operation(std::string_view operation) {
  print(operation);
}

Status run_dump(TableCommand& command) {
  command.parse();
  command.open_to_read().dump(print_operation);
  return Status::done;
}

// Returns nothing once nobody reads the output.
std::optional<Update> next_update(Feed& feed) {
  auto update = feed.next();
  if (!update) flush_output();
  while (!update && !output_is_closed()) update = feed.next(std::chrono::milliseconds(200));
  return update;
}

Status run_watch(TableCommand& command) {
  bool initial = false;
  bool versions = false;
  std::optional<Version> from;
  command.flag("--initial", "Start with a dump; no change is missed after it", initial);
  command.add("--from VERSION", "Start with the changes after this version", from);
  command.exclusive({"--initial", "--from"});
  command.flag("--versions", R"(After each version's operations, print {"version":V})", versions);
  command.parse();

  const Table table = command.open_to_read();
  const auto mark = [&](Version version) {
    if (versions) print(json_object("version", version));
  };
  if (initial) {
    from = table.dump(print_operation);
    mark(*from);
  }
  Feed feed = from ? Feed(table, *from) : Feed(table);
  while (const auto update = next_update(feed)) {
    for (const std::string& operation : update->operations) print(operation);
    mark(update->version);
  }
  return Status::done;
}

const Subcommands operation_commands{
    {"apply", run_apply, "Read JSON operations, and print one reply for each",
     R"(echo '{"op":"node","name":"n1","rack":"/r1","capacity":{"cpu":32}}' | berth apply prod)"
     "\nberth apply prod operations.jsonl"},
    {"dump", run_dump, "Print the operations that rebuild a table",
     "berth dump prod > prod.jsonl\n"
     "berth create copy && berth apply copy prod.jsonl"},
    {"watch", run_watch, "Print a table's changes as they commit, as operations",
     "berth watch prod\n"
     "berth watch prod --initial | berth apply standby > /dev/null"}};

}  // namespace
}  // namespace berth::tools
