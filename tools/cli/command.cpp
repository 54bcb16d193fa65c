#include "command.hpp"

#include <cctype>
#include <cmath>

#include "inventory/inventory.hpp"

namespace berth::tools {
namespace {

[[noreturn]] void reject(std::string_view text, std::string_view example) {
  refuse(fmt::format("'{}' is not like {}", text, example));
}

std::pair<std::string, std::string> split(const std::string& text, char separator,
                                          std::string_view example) {
  const auto at = text.find(separator);
  if (at == std::string::npos) reject(text, example);
  return {text.substr(0, at), text.substr(at + 1)};
}

template <class Map>
void add_pair(Map& map, const std::string& text, std::string_view example) {
  const auto [key, value] = split(text, '=', example);
  if (!map.emplace(key, value).second) refuse(fmt::format("'{}' comes twice", key));
}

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

Subcommands::Subcommands(std::initializer_list<Subcommand> listed) {
  for (const Subcommand& each : listed) by_name().emplace(each.name, each);
}

std::map<std::string_view, Subcommand>& Subcommands::by_name() {
  static std::map<std::string_view, Subcommand> registered;
  return registered;
}

std::uint64_t whole_number(std::string_view text, std::uint64_t max, int base) {
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, base);
  if (error == std::errc::invalid_argument || end != text.end()) {
    refuse(fmt::format("'{}' is not {} number, zero or more", text,
                       base == 8 ? "an octal" : "a whole"));
  }
  if (error != std::errc{} || number > max) refuse(fmt::format("{} is too large", text));
  return number;
}

void read_value(const std::string& text, std::string& value) {
  value = text;
}

void read_value(const std::string& text, std::vector<std::string>& values) {
  values.push_back(text);
}

void read_value(const std::string& text, double& value) {
  value = parse_number<double>(text).value_or(NAN);
  if (!std::isfinite(value) || value < 0) refuse("'" + text + "' is not a number, zero or more");
}

void read_value(const std::string& text, std::int32_t& value) {
  const auto number = parse_number<std::int32_t>(text);
  if (!number) refuse(fmt::format("'{}' is not a whole number of 32 bits", text));
  value = *number;
}

void read_value(const std::string& text, std::chrono::milliseconds& value) {
  value = duration_in(text);
}

void read_value(const std::string& text, Resources& resources) {
  add_pair(resources, text, "cpu=2 or memory=4Gi");
}

void read_value(const std::string& text, ContainerLabels& labels) {
  add_pair(labels, text, "app=web");
}

// The list comes split at every comma, even those of a selector in brackets.
void read_value(const std::string& text, std::vector<Spread>& spreads) {
  std::string whole = text;
  if (!spreads.empty() && spreads.back().tag.find('[') != std::string::npos &&
      spreads.back().tag.find(']') == std::string::npos) {
    whole = fmt::format("{}:{},{}", spreads.back().scope, spreads.back().tag, text);
    spreads.pop_back();
  }
  const auto [scope, rest] = split(whole, ':', "zone:web or zone:web:2");
  const auto colon = rest.find(':');
  spreads.push_back({.scope = scope, .tag = rest.substr(0, colon)});
  if (colon == std::string::npos) return;
  spreads.back().max_skew =
      static_cast<std::int32_t>(whole_number(rest.substr(colon + 1), INT32_MAX));
}

// Reads KEY[=VALUE][:EFFECT], where the key * is every key.
void read_value(const std::string& text, std::vector<Toleration>& tolerations) {
  Toleration& toleration = tolerations.emplace_back();
  const auto colon = text.rfind(':');
  if (colon != std::string::npos) {
    toleration.effect = inventory::effect_named(text.substr(colon + 1));
    if (!toleration.effect) reject(text, "gpu, gpu=present or gpu=present:NoSchedule");
  }
  const std::string pair = text.substr(0, colon);
  const auto equals = pair.find('=');
  toleration.exists = equals == std::string::npos;
  if (!toleration.exists) toleration.value = pair.substr(equals + 1);
  toleration.key = pair.substr(0, equals);
  if (toleration.key.empty()) reject(pair, "gpu, gpu=present or *");
  if (toleration.key == "*") toleration.key.clear();
}

void Command::add_table() {
  add("TABLE", "A shared-memory name, or a file's path if it has a slash", table_name);
}

void Command::add_encoding() {
  add("--encoding [FILE=]NAME,...",
      "Of every file, or of that one: such as UTF-16 or CP1252 (default: UTF-8)", &choose_encoding);
}

void Command::add_request(Request& request) {
  add("-l,--selector SELECTOR", "A Kubernetes label selector", request.selector);
  add("--app APP", "The application that asks", request.app);
  add("--tags TAG,...", "The container's own tags", request.tags);
  add("--labels KEY=VALUE,...", "The container's own labels", request.labels);
  add("--resources NAME=N,...", "What it needs: cpu=2,memory=4Gi", request.resources);
  add("--partition NAME", "Run in this partition only", request.partition);
  add("--spread SCOPE:TAG,...", "Keep domains within 1, or :SKEW, of each other", request.spread);
  add("--tolerate TAINT,...", "Taints that do not keep it off: KEY[=VALUE][:EFFECT], or *",
      request.tolerations);
  add("--score SCORE", "Arithmetic over a node, the highest first: 'free(cpu)'", request.score);
  flag("--bootstrap", "An `in` on its own tag holds while that tag is nowhere", request.bootstrap);
  flag("--ignore-cordon", "Unschedulable nodes pass too", request.ignore_cordon);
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
