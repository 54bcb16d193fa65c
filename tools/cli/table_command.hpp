#pragma once

#include <berth/request.hpp>
#include <berth/table.hpp>

#include <string>

#include "command.hpp"
#include "json_writer.hpp"

namespace berth::tools {

// A subcommand that takes TABLE and --json. One with more arguments calls this declare() first.
class TableCommand : public Command {
 protected:
  void declare(Arguments& arguments) override {
    arguments.table(table_name);
    arguments.json(json);
  }

  [[nodiscard]] Table attach(bool read_only) const;
  [[nodiscard]] Table open_to_read() const { return attach(true); }
  // What opens the reply to a change.
  static JsonWriter reply(Version version) {
    return JsonWriter().field("ok", true).field("version", version);
  }
  // Prints one of them.
  [[nodiscard]] Status report(const JsonWriter& for_programs, const std::string& for_people) const;

  std::string table_name;
  bool json = false;
};

// Every application is unknown until its first container, so only one that is like another draws
// a warning.
void warn_of_unknown_app(const Table& table, const std::string& app);

// "cpu=2", "app=web" and "-5", from a command line.
void add_resource(Resources& resources, const std::string& text);
void add_label(ContainerLabels& labels, const std::string& text);
std::int32_t signed_number(std::string_view text);

// On one line: each constraint, with what it saw or else how many nodes it rejects.
std::string reasons_text(const std::vector<Reason>& reasons);

// The options that describe a container: all of a request but its expression.
void declare_request(Arguments& arguments, Request& request);
// Those that only a placement looks at.
void declare_preferences(Arguments& arguments, Request& request);

}  // namespace berth::tools
