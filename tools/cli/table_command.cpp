#include "table_command.hpp"

#include <berth/error.hpp>

#include <fmt/core.h>

#include <cctype>
#include <charconv>
#include <utility>

#include "inventory/inventory.hpp"
#include "likeness.hpp"
#include "terminal.hpp"

namespace berth::tools {
namespace {

[[noreturn]] void reject(std::string_view text, std::string_view example) {
  throw Error(ErrorCode::invalid_argument, fmt::format("'{}' is not like {}", text, example));
}

std::pair<std::string, std::string> split(const std::string& text, char separator,
                                          std::string_view example) {
  const auto at = text.find(separator);
  if (at == std::string::npos) reject(text, example);
  return {text.substr(0, at), text.substr(at + 1)};
}

Spread parse_spread(const std::string& text) {
  const auto [scope, rest] = split(text, ':', "zone:web or zone:web:2");
  const auto colon = rest.find(':');
  Spread spread{.scope = scope, .tag = rest.substr(0, colon)};
  if (colon != std::string::npos) {
    spread.max_skew = static_cast<std::int32_t>(whole_number(rest.substr(colon + 1), INT32_MAX));
  }
  return spread;
}

// The list comes split at every comma, even those of a selector in brackets.
void add_spread(std::vector<Spread>& spreads, std::string text, bool soft) {
  if (!spreads.empty() && spreads.back().tag.find('[') != std::string::npos &&
      spreads.back().tag.find(']') == std::string::npos) {
    text = fmt::format("{}:{},{}", spreads.back().scope, spreads.back().tag, text);
    spreads.pop_back();
  }
  spreads.push_back(parse_spread(text));
  spreads.back().soft = soft;
}

// KEY[=VALUE][:EFFECT], where the key * is every key.
Toleration parse_toleration(std::string_view text) {
  Toleration toleration;
  if (const auto colon = text.rfind(':'); colon != std::string_view::npos) {
    toleration.effect = inventory::effect_named(text.substr(colon + 1));
    if (!toleration.effect) reject(text, "gpu, gpu=present or gpu=present:NoSchedule");
    text = text.substr(0, colon);
  }
  const auto equals = text.find('=');
  toleration.exists = equals == std::string_view::npos;
  if (!toleration.exists) toleration.value = text.substr(equals + 1);
  toleration.key = text.substr(0, equals);
  if (toleration.key.empty()) reject(text, "gpu, gpu=present or *");
  if (toleration.key == "*") toleration.key.clear();
  return toleration;
}

Strategy parse_strategy(std::string_view text) {
  if (text == "first-fit") return Strategy::first_fit;
  if (text == "pack") return Strategy::pack;
  if (text == "balance") return Strategy::balance;
  if (text == "least-waste") return Strategy::least_waste;
  reject(text, "first-fit, pack, balance or least-waste");
}

}  // namespace

Table TableCommand::attach(bool read_only) const {
  Table table = Table::open(table_name, {.read_only = read_only});
  if (const Stats stats = table.stats(); stats.is_copy) {
    print_warnings(
        {fmt::format("the table has format {}, so this reads a copy that will not follow "
                     "it: run 'berth upgrade' on it",
                     stats.format)});
  }
  return table;
}

Status TableCommand::report(const JsonWriter& for_programs, const std::string& for_people) const {
  json ? print(for_programs) : fmt::print("{}\n", printable(for_people));
  return Status::done;
}

// Numbered applications are all alike, and none is a slip for another.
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

void add_resource(Resources& resources, const std::string& text) {
  const auto [name, amount] = split(text, '=', "cpu=2 or memory=4Gi");
  if (!resources.emplace(name, amount).second) {
    throw Error(ErrorCode::invalid_argument, fmt::format("'{}' comes twice", name));
  }
}

void add_label(ContainerLabels& labels, const std::string& text) {
  const auto [key, value] = split(text, '=', "app=web");
  if (!labels.emplace(key, value).second) {
    throw Error(ErrorCode::invalid_argument, fmt::format("'{}' comes twice", key));
  }
}

std::int32_t signed_number(std::string_view text) {
  std::int32_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error == std::errc() && end == text.end()) return number;
  throw Error(ErrorCode::invalid_argument,
              fmt::format("'{}' is not a whole number of 32 bits", text));
}

std::string reasons_text(const std::vector<Reason>& reasons) {
  std::vector<std::string> parts;
  parts.reserve(reasons.size());
  for (const Reason& reason : reasons) {
    parts.push_back(fmt::format(
        "{} ({})", reason.constraint,
        reason.on_node ? reason.on_node->detail : "rejects " + grouped(reason.rejected)));
  }
  return joined(parts, "; ");
}

void declare_request(Arguments& arguments, Request& request) {
  arguments.add("-l,--selector SELECTOR", "A Kubernetes label selector", request.selector);
  arguments.add("--app APP", "The application that asks", request.app);
  arguments.add("--tags TAG,...", "The container's own tags", request.tags);
  arguments.add("--labels KEY=VALUE,...", "The container's own labels",
                [&](const std::string& text) { add_label(request.labels, text); });
  arguments.add("--resources NAME=N,...", "What it needs: cpu=2,memory=4Gi",
                [&](const std::string& text) { add_resource(request.resources, text); });
  arguments.add("--partition NAME", "Run in this partition only",
                [&](const std::string& text) { request.partition = text; });
  arguments.add("--spread SCOPE:TAG,...", "Keep domains within 1, or :SKEW, of each other",
                [&](const std::string& text) { add_spread(request.spread, text, false); });
  arguments.add(
      "--tolerate TAINT,...", "Taints that do not keep it off: KEY[=VALUE][:EFFECT], or *",
      [&](const std::string& text) { request.tolerations.push_back(parse_toleration(text)); });
  arguments.add("--score SCORE", "Arithmetic over a node, the highest first: 'free(cpu)'",
                request.score);
  arguments.flag("--bootstrap", "An `in` on its own tag holds while that tag is nowhere",
                 request.bootstrap);
  arguments.flag("--ignore-cordon", "Unschedulable nodes pass too", request.ignore_cordon);
}

void declare_preferences(Arguments& arguments, Request& request) {
  arguments.add("--strategy NAME", "first-fit (the default), pack, balance or least-waste",
                [&](const std::string& text) { request.strategy = parse_strategy(text); });
  arguments.add("--prefer EXPRESSION", "Take nodes where this holds, if any fit",
                [&](const std::string& text) { request.prefer.push_back({.expression = text}); });
  arguments.add("--soft-spread SCOPE:TAG,...", "Take the emptiest domain that has room",
                [&](const std::string& text) { add_spread(request.spread, text, true); });
  arguments.flag("--guard", "Its `notin` and `at-most` terms also bind newcomers", request.guard);
}

}  // namespace berth::tools
