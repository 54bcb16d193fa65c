#include "command.hpp"

#include <berth/error.hpp>

#include <fmt/core.h>

#include <cctype>
#include <charconv>
#include <cmath>

#include "input.hpp"
#include "terminal.hpp"
#include "text.hpp"

namespace berth::tools {
namespace {

// Every application is unknown until its first container, so only one that is like another draws
// a warning. Numbered applications are all alike, and none is a slip for another.
void warn_of_unknown_app(const Table& table, const std::string& app) {
  if (app.empty() || table.application(app)) return;
  const auto without_digits = [](std::string name) {
    std::erase_if(name, [](unsigned char each) { return std::isdigit(each) != 0; });
    return name;
  };
  std::vector<std::string> others;
  for (Application& each : table.applications().items) {
    if (without_digits(each.id) != without_digits(app)) others.push_back(std::move(each.id));
  }
  const std::string guess = did_you_mean(app, others);
  if (!guess.empty()) print_warnings({fmt::format("there is no application '{}'{}", app, guess)});
}

}  // namespace

std::vector<const Subcommand*>& Subcommand::all() {
  static std::vector<const Subcommand*> registered;
  return registered;
}

std::uint64_t whole_number(std::string_view text, std::uint64_t max, int base) {
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, base);
  if (error == std::errc::invalid_argument || end != text.end()) {
    throw Error(ErrorCode::invalid_argument, fmt::format("'{}' is not {} number, zero or more",
                                                         text, base == 8 ? "an octal" : "a whole"));
  }
  if (error != std::errc{} || number > max) {
    throw Error(ErrorCode::invalid_argument, fmt::format("{} is too large", text));
  }
  return number;
}

void Command::add_table() {
  add("TABLE", "A shared-memory name, or a file's path if it has a slash", table_name);
}

void Command::add_encoding() {
  add("--encoding [FILE=]NAME,...",
      "Of every file, or of that one: such as UTF-16 or CP1252 (default: UTF-8)", choose_encoding);
}

void Command::add(std::string_view usage, std::string_view help, std::string& value) {
  add(usage, help, [&value](const std::string& text) { value = text; });
}

void Command::add(std::string_view usage, std::string_view help, std::vector<std::string>& values) {
  add(usage, help, [&values](const std::string& text) { values.push_back(text); });
}

void Command::add(std::string_view usage, std::string_view help, double& value) {
  add(usage, help, [&value](std::string_view text) {
    const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
    if (error != std::errc{} || end != text.end() || !std::isfinite(value) || value < 0) {
      throw Error(ErrorCode::invalid_argument,
                  fmt::format("'{}' is not a number, zero or more", text));
    }
  });
}

Table Command::open(bool read_only, const std::string& app) const {
  Table table = Table::open(table_name, {.read_only = read_only});
  if (const Stats stats = table.stats(); stats.is_copy) {
    print_warnings(
        {fmt::format("the table has format {}, so this reads a copy that will not follow "
                     "it: run 'berth upgrade' on it",
                     stats.format)});
  }
  warn_of_unknown_app(table, app);
  return table;
}

Status Command::report(const JsonWriter& for_programs, const std::string& for_people) const {
  json ? print(for_programs) : print(printable(for_people));
  return Status::done;
}

}  // namespace berth::tools
