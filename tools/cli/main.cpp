// The berth command: turns the registered subcommands into a command line, and errors into an exit
// status. The only file that includes CLI11.

#include <berth/error.hpp>

#include <fmt/core.h>
#include <CLI/CLI.hpp>

#include <algorithm>
#include <clocale>
#include <csignal>
#include <cstdio>
#include <iostream>
#include <list>
#include <sstream>

#include "command.hpp"
#include "json_writer.hpp"
#include "terminal.hpp"

namespace berth::tools {
namespace {

constexpr std::string_view first_steps =
    "berth demo\n"
    "berth create prod && berth load prod nodes.json\n"
    "berth place prod 'zk(3),notin,rack,zk' --app zk";

std::vector<std::string> pieces(std::string_view text, char separator) {
  std::vector<std::string> all;
  std::istringstream stream{std::string(text)};
  for (std::string piece; std::getline(stream, piece, separator);) all.push_back(piece);
  return all;
}

// "FILE" of "[FILE...]", and "--app" of "--app NAME".
std::string name_in(std::string_view usage) {
  if (usage.starts_with('[')) usage.remove_prefix(1);
  return std::string(usage.substr(0, usage.find_first_of(" ].")));
}

std::string examples_section(std::string_view examples) {
  std::string text = "Example:";
  for (const auto& line : pieces(examples, '\n')) text += "\n  " + line;
  return text;
}

// One subcommand, tied to its part of the command line.
class Binding final : public Arguments {
 public:
  Binding(CLI::App& app, std::unique_ptr<Command> command)
      : app_(app), command_(std::move(command)) {
    command_->declare(*this);
  }

  void add(std::string_view usage, std::string_view help, Reader read) override {
    const bool positional = !usage.starts_with('-');
    const std::string name = name_in(usage);
    auto* option = app_.add_option(name, CLI::callback_t{}, std::string(help));
    option->each([read = std::move(read)](const std::string& text) {
      try {
        read(text);
      } catch (const Error& error) {
        throw CLI::ValidationError(error.what());
      }
    });
    const bool several = usage.find("...") != std::string_view::npos;
    if (positional) {
      option->required(!usage.starts_with('['))->option_text(" ");
      if (several) option->expected(1, -1)->allow_extra_args();
    } else {
      option->option_text(std::string(usage.substr(name.size() + 1)));
      if (several) option->delimiter(',')->take_all();
    }
  }

  void flag(std::string_view name, std::string_view help, bool& value) override {
    app_.add_flag_callback(
            std::string(name), [&value] { value = true; }, std::string(help))
        ->option_text(" ");
  }

  void require(std::string_view name) override {
    auto* option = app_.get_option(std::string(name));
    option->required()->description(option->get_description() + " (required)");
  }

  void exclusive(const std::vector<std::string>& names) override {
    for (const auto& name : names) {
      for (const auto& other : names) {
        if (name < other) app_.get_option(name)->excludes(other);
      }
    }
  }

  void json(bool& value) override { flag("--json", "Print JSON, for programs", value); }

  [[nodiscard]] bool chosen() const { return app_.parsed(); }

  Status run() {
    try {
      const Status status = command_->run();
      flush_output();
      return status;
    } catch (const Error& error) {
      return fail(error.code(), error.what());
    } catch (const std::exception& error) {
      return fail(ErrorCode::system, error.what());
    }
  }

 private:
  Status fail(ErrorCode code, std::string_view message) {
    const auto* json = app_.get_option_no_throw("--json");
    if (json != nullptr && !json->empty()) {
      const auto reply = JsonWriter()
                             .field("ok", false)
                             .field("error", message)
                             .field("code", to_string(code))
                             .line();
      std::puts(reply.c_str());
    }
    print_error(message);
    return Status::error;
  }

  CLI::App& app_;
  std::unique_ptr<Command> command_;
};

std::list<Binding> bind_subcommands(CLI::App& root) {
  // By name, which also puts a group before its members.
  std::ranges::sort(registrations(), {}, &Registration::name);
  std::list<Binding> bindings;
  for (const auto& entry : registrations()) {
    const auto words = pieces(entry.name, ' ');
    auto* parent = words.size() > 1 ? root.get_subcommand(words.front()) : &root;
    auto* app = parent->add_subcommand(words.back(), std::string(entry.summary));
    app->footer(examples_section(entry.examples));
    if (entry.summary.empty()) app->group("");
    if (entry.make != nullptr) bindings.emplace_back(*app, entry.make());
  }
  return bindings;
}

Status usage_error(const CLI::App& root, std::string problem) {
  const CLI::App* app = &root;
  std::string words = root.get_name();
  while (!app->get_subcommands().empty()) {
    app = app->get_subcommands().front();
    words += " " + app->get_name();
  }
  if (const auto extra = app->remaining(); !extra.empty()) {
    const bool has_subcommands = app == &root || !app->get_subcommands({}).empty();
    const auto* kind = has_subcommands ? "unknown subcommand" : "unexpected argument";
    problem = fmt::format("{} '{}'", extra.front().starts_with('-') ? "unknown option" : kind,
                          extra.front());
  }
  if (const auto at = problem.find(": At Most 1 required"); at != std::string::npos) {
    problem = problem.substr(0, at) + " may be given only once";
  }
  print_error(fmt::format("{}\nSee '{} --help'.", problem, words));
  return Status::error;
}

// CLI11 takes them last first. `berth help query` is `berth query --help`.
std::vector<std::string> words_for_parser(int argc, char** argv) {
  std::vector<std::string> words(argv + std::min(argc, 1), argv + argc);
  if (!words.empty() && words.front() == "help") {
    words.erase(words.begin());
    words.emplace_back("--help");
  }
  std::ranges::reverse(words);
  return words;
}

Status run(int argc, char** argv) {
  CLI::App root{"Berth: where may this container go?", "berth"};
  root.set_version_flag("--version", "berth " BERTH_VERSION);
  root.footer(examples_section(first_steps));
  root.require_subcommand(0, 1);
  root.get_formatter()->column_width(32);
  auto bindings = bind_subcommands(root);
  try {
    root.parse(words_for_parser(argc, argv));
  } catch (const CLI::Success& help) {
    root.exit(help);
    return Status::done;
  } catch (const CLI::ParseError& error) {
    return usage_error(root, error.what());
  }
  for (auto& binding : bindings) {
    if (binding.chosen()) return binding.run();
  }
  root.exit(CLI::CallForHelp(), std::cerr);
  return Status::error;
}

}  // namespace
}  // namespace berth::tools

int main(int argc, char** argv) {
  // Names are UTF-8 whatever the user's locale, and the terminal helpers measure them as such.
  std::setlocale(LC_CTYPE, "C.UTF-8");
  // A limit on the size of files is then an error, like any other reason that a table cannot grow.
  std::signal(SIGXFSZ, SIG_IGN);
  return static_cast<int>(berth::tools::run(argc, argv));
}
