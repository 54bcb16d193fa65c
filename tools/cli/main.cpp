// Turns the registered subcommands into the berth command's line, and errors into an exit status.
// No other file of the command includes CLI11.

#include <CLI/CLI.hpp>

#include <clocale>
#include <csignal>
#include <iostream>

#include "command.hpp"

namespace berth::tools {

struct CommandLine {
  CLI::App& root;
  CLI::App& app;  // This is the chosen subcommand's, or else the root.
  std::vector<std::string> words;
};

namespace {

constexpr std::string_view first_steps =
    "berth demo\n"
    "berth create prod && berth load prod nodes.json\n"
    "berth place prod 'zk(3),notin,rack,zk' --app zk";

// Returns "FILE" of "[FILE...]", and "--app" of "--app NAME".
std::string name_in(std::string_view usage) {
  if (usage.starts_with('[')) usage.remove_prefix(1);
  return std::string(usage.substr(0, usage.find_first_of(" ].")));
}

std::string examples_section(std::string_view examples) {
  return "Example:\n" + prefixed("  ", examples);
}

using Choices = std::vector<std::pair<CLI::App*, const Subcommand*>>;

// Returns the subcommands that can be run. None has its arguments yet.
Choices add_subcommands(CLI::App& root) {
  Choices added;
  for (const auto& [words, each] : Subcommands::by_name()) {
    const std::string name(words);
    const std::size_t blank = name.find(' ');
    auto* parent = blank == std::string::npos ? &root : root.get_subcommand(name.substr(0, blank));
    auto* app = parent->add_subcommand(name.substr(blank + 1), std::string(each.summary));
    app->footer(examples_section(each.examples));
    if (each.summary.empty()) app->group("");
    if (each.run) added.emplace_back(app, &each);
  }
  return added;
}

// A first, rough parse finds the subcommand. Its own parse reports any mistake.
Choices::value_type find_subcommand(CLI::App& root, const Choices& choices,
                                    std::vector<std::string> words) {
  try {
    root.parse(words);
  } catch (const CLI::ParseError&) {  // NOLINT(bugprone-empty-catch)
  }
  const auto found = std::ranges::find_if(choices, [](auto each) { return each.first->parsed(); });
  return found == choices.end() ? Choices::value_type(&root, nullptr) : *found;
}

Status failure(const CLI::App& app, const Error& error) {
  const auto* json = app.get_option_no_throw("--json");
  if (json != nullptr && !json->empty()) std::puts(to_json(error).c_str());
  print_error(error.what());
  return Status::error;
}

Status usage_error(const CLI::App& root, std::string problem) {
  const CLI::App* app = &root;
  std::string words = root.get_name();
  while (!app->get_subcommands().empty()) {
    app = app->get_subcommands().front();
    words += " " + app->get_name();
  }
  if (const auto extra = app->remaining(); !extra.empty()) {
    const bool has_subcommands = !app->get_subcommands({}).empty();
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

// CLI11 takes the words last first. `berth help query` is `berth query --help`.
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
  const std::vector<std::string> words = words_for_parser(argc, argv);
  const auto [app, chosen] = find_subcommand(root, add_subcommands(root), words);
  CommandLine line{.root = root, .app = *app, .words = words};
  try {
    if (chosen != nullptr) {
      const Status status = chosen->run(line);
      flush_output();
      return status;
    }
    Command(line).parse();
    root.exit(CLI::CallForHelp(), std::cerr);
    return Status::error;
  } catch (const CLI::Success& help) {
    root.exit(help);
    return Status::done;
  } catch (const CLI::ParseError& error) {
    return usage_error(root, error.what());
  } catch (const Error& error) {
    return failure(line.app, error);
  } catch (const std::exception& error) {
    return failure(line.app, Error(ErrorCode::system, error.what()));
  }
}

}  // namespace

void Command::add(std::string_view usage, std::string_view help, Reader read) {
  const bool positional = !usage.starts_with('-');
  const std::string name = name_in(usage);
  auto* option = line_.app.add_option(name, CLI::callback_t{}, std::string(help));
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

void Command::flag(std::string_view name, std::string_view help, bool& value) {
  line_.app.add_flag_callback(
               std::string(name), [&value] { value = true; }, std::string(help))
      ->option_text(" ");
}

void Command::require(std::string_view name) {
  auto* option = line_.app.get_option(std::string(name));
  option->required()->description(option->get_description() + " (required)");
}

void Command::exclusive(const std::vector<std::string>& names) {
  for (const auto& name : names) {
    for (const auto& other : names) {
      if (name < other) line_.app.get_option(name)->excludes(other);
    }
  }
}

void Command::parse() {
  line_.root.parse(line_.words);
}

}  // namespace berth::tools

int main(int argc, char** argv) {
  // Names are UTF-8 whatever the user's locale, and the terminal helpers measure them as such.
  std::setlocale(LC_CTYPE, "C.UTF-8");
  // A limit on the size of files is then an error, like any other reason that a table cannot grow.
  std::signal(SIGXFSZ, SIG_IGN);
  return static_cast<int>(berth::tools::run(argc, argv));
}
