// These subcommands make, audit, upgrade and remove a whole table.

#include "command.hpp"

namespace berth::tools {
namespace {

Command::Reader size_into(std::uint64_t& bytes) {
  return [&bytes](const std::string& text) { bytes = Quantity(text).thousandths() / 1000; };
}

Status run_create(TableCommand& command) {
  CreateOptions options;
  command.add("--mode OCTAL", "Who may read and write it (600, or 660 with a group)",
              [&](const std::string& text) { options.mode = whole_number(text, 0777, 8); });
  command.add("--group GROUP", "Share it with this group", options.group);
  command.add("--max-size SIZE", "How far it may grow (16Gi); memory is taken as needed",
              size_into(options.max_bytes));
  command.add("--journal-size SIZE", "Bounds one transaction (16Mi); a power of two",
              size_into(options.journal_bytes));
  command.add("--change-log-size SIZE", "How far a watcher may lag (16Mi); a power of two",
              size_into(options.change_log_bytes));
  command.parse();

  const auto table = Table::create(command.table_name, options);
  return command.report(reply(table.version()), "Created " + command.table_name);
}

Status run_destroy(TableCommand& command) {
  command.parse();
  Table::retire(command.table_name);
  return command.report(json_object("ok", true), "Destroyed " + command.table_name);
}

Status run_upgrade(TableCommand& command) {
  command.parse();
  const std::string& name = command.table_name;
  const std::uint32_t before = with_progress([&] { return Table::upgrade(name); });
  const Stats now = command.open_to_read().stats();
  return command.report(
      json_object("ok", true, "upgraded", now.format != before, "format", now.format, "version",
                  now.version),
      now.format == before
          ? fmt::format("{} has format {} already", name, before)
          : fmt::format("Upgraded {} from format {} to {}: processes must open it again", name,
                        before, now.format));
}

Status run_check(TableCommand& command) {
  bool repair = false;
  command.flag("--repair", "Rebuild it if it is damaged, or from another boot", repair);
  command.parse();

  const std::string& name = command.table_name;
  const Audit audit =
      with_progress([&] { return repair ? Table::repair(name) : command.open_to_read().check(); });
  const bool sound = audit.problems.empty();
  if (command.json) {
    print(json_object("ok", sound || repair, "repaired", !sound && repair, "version", audit.version,
                      "problems", audit.problems));
  } else if (sound) {
    fmt::print("{} is {} at version {}\n", printable(name), styled(Style::green, "sound"),
               audit.version);
  } else {
    for (const auto& problem : audit.problems) print(printable(problem));
    fmt::print("{} {} {} at version {}. {}\n", printable(name), repair ? "had" : "has",
               styled(Style::red, counted(audit.problems.size(), "problem")), audit.version,
               repair ? "It is rebuilt: processes must open it again."
                      : "'berth check --repair' rebuilds it.");
  }
  return done_if(sound || repair);
}

const Subcommands table_commands{
    {"create", run_create, "Make an empty table",
     "berth create prod\n"
     "berth create /run/berth/prod --group schedulers --max-size 1Gi"},
    {"destroy", run_destroy, "Remove a table, and cut off the processes that use it",
     "berth destroy prod"},
    {"upgrade", run_upgrade, "Bring a table of an earlier format to this one",
     "berth upgrade prod"},
    {"check", run_check, "Recompute a table's columns from its records, and compare",
     "berth check prod\nberth check prod --repair"}};

}  // namespace
}  // namespace berth::tools
