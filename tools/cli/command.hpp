#pragma once

// A subcommand is a function that declares its arguments, parses them, and does its work. Its file
// registers it, with any others there:
//
//   const Subcommands table_commands{{"check", run_check, "Audit a table", "berth check prod"}};

#include <berth/operations.hpp>

#include <limits>

#include "input.hpp"
#include "terminal.hpp"

namespace berth::tools {

// This is the exit status. A thrown exception is Status::error.
enum class Status : std::uint8_t { done = 0, no = 1, error = 2 };

inline Status done_if(bool is_yes) {
  return is_yes ? Status::done : Status::no;
}

// Throws unless `text` is a whole number from 0 to `max`.
std::uint64_t whole_number(std::string_view text, std::uint64_t max, int base = 10);

// Each of these reads an argument into a value, or throws. One for a list or a map adds to it.
void read_value(const std::string& text, std::string& value);
void read_value(const std::string& text, std::vector<std::string>& values);
void read_value(const std::string& text, double& value);
void read_value(const std::string& text, std::int32_t& value);
void read_value(const std::string& text, std::chrono::milliseconds& value);
void read_value(const std::string& text, Resources& resources);
void read_value(const std::string& text, ContainerLabels& labels);
void read_value(const std::string& text, std::vector<Spread>& spreads);
void read_value(const std::string& text, std::vector<Toleration>& tolerations);

template <std::unsigned_integral Number>
void read_value(const std::string& text, Number& value) {
  value = static_cast<Number>(whole_number(text, std::numeric_limits<Number>::max()));
}

template <class Value>
void read_value(const std::string& text, std::optional<Value>& value) {
  read_value(text, value ? *value : value.emplace());
}

// This keeps CLI11, which is slow to compile, in main.cpp.
struct CommandLine;

// A `usage` is spelled as in a manual. "TABLE", "[FILE]" and "FILE..." are positional; "--app APP"
// and "-l,--selector TEXT" are options. A list, "--tags TAG,...", is split at commas and may be
// given several times.
class Command {
 public:
  // A reader is called with each value. It may throw berth::Error.
  using Reader = std::function<void(const std::string&)>;

  explicit Command(CommandLine& line) : line_(line) {}

  void add(std::string_view usage, std::string_view help, Reader read);
  template <class Value>
  void add(std::string_view usage, std::string_view help, Value& value) {
    add(usage, help, [&value](const std::string& text) { read_value(text, value); });
  }
  void flag(std::string_view name, std::string_view help, bool& value);
  void add_table();
  // Adds --json. With it, an error is printed as JSON too.
  void add_json() { flag("--json", "Print JSON, for programs", json); }
  // Adds --encoding, for a subcommand that reads files through input.hpp.
  void add_encoding();
  // Adds options for all of a request but its expression and what only a placement looks at.
  void add_request(Request& request);
  // Makes an option that has been added, such as "--app", compulsory.
  void require(std::string_view name);
  // At most one of these options, which have been added, may be given.
  void exclusive(const std::vector<std::string>& names);

  // Sets all that has been added. It throws for --help and for a mistake, so it must come before
  // any work.
  void parse();

  // Opens TABLE, and warns if `app` looks like a slip for one of its applications.
  [[nodiscard]] Table open(bool read_only, const std::string& app = {}) const;
  [[nodiscard]] Table open_to_read(const std::string& app = {}) const { return open(true, app); }
  [[nodiscard]] Table open_to_write(const std::string& app = {}) const { return open(false, app); }
  // Prints whichever of the two --json asks for.
  [[nodiscard]] Status report(const JsonWriter& for_programs, const std::string& for_people) const;

  std::string table_name;
  bool json = false;

 private:
  CommandLine& line_;
};

// Most subcommands start with TABLE and --json.
struct TableCommand : Command {
  explicit TableCommand(CommandLine& line) : Command(line) {
    add_table();
    add_json();
  }
};

// Returns the fields that open the reply to a change.
inline JsonWriter reply(Version version) {
  return json_object("ok", true, "version", version);
}

struct Subcommand {
  template <std::derived_from<Command> Kind>
  Subcommand(std::string_view words, Status (*function)(Kind&), std::string_view about,
             std::string_view lines)
      : Subcommand(words, about, lines) {
    run = [function](CommandLine& line) {
      Kind command(line);
      return function(command);
    };
  }
  // This makes a group, such as "roles", under which "roles plan" goes.
  Subcommand(std::string_view words, std::string_view about, std::string_view lines)
      : name(words), summary(about), examples(lines) {}

  std::string_view name;
  std::string_view summary;   // Without a summary, --help does not list the subcommand.
  std::string_view examples;  // Each example is a line.
  std::function<Status(CommandLine&)> run;
};

struct Subcommands {
  Subcommands(std::initializer_list<Subcommand> listed);

  // The order of names puts a group before its members.
  static std::map<std::string_view, Subcommand>& by_name();
};

}  // namespace berth::tools
