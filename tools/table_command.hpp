#pragma once

#include <berth/request.hpp>
#include <berth/table.hpp>

#include <string>

#include "command.hpp"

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

  std::string table_name;
  bool json = false;
};

// On one line: each constraint, with what it saw or else how many nodes it rejects.
std::string reasons_text(const std::vector<Reason>& reasons);

// The options that describe a container: all of a request but its expression.
void declare_request(Arguments& arguments, Request& request);
// Those that only a placement looks at.
void declare_preferences(Arguments& arguments, Request& request);

}  // namespace berth::tools
