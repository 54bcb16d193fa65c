#include "request_options.hpp"

#include <berth/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <utility>

#include "inventory/inventory.hpp"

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

template <class Map>
void add_pair(Map& map, const std::string& text, std::string_view example) {
  const auto [key, value] = split(text, '=', example);
  if (!map.emplace(key, value).second)
    throw Error(ErrorCode::invalid_argument, fmt::format("'{}' comes twice", key));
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

// Reads KEY[=VALUE][:EFFECT], where the key * is every key.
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

void add_resource(Resources& resources, const std::string& text) {
  add_pair(resources, text, "cpu=2 or memory=4Gi");
}

void add_label(ContainerLabels& labels, const std::string& text) {
  add_pair(labels, text, "app=web");
}

std::int32_t signed_number(std::string_view text) {
  std::int32_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error == std::errc() && end == text.end()) return number;
  throw Error(ErrorCode::invalid_argument,
              fmt::format("'{}' is not a whole number of 32 bits", text));
}

void declare_request(Command& command, Request& request) {
  command.add("-l,--selector SELECTOR", "A Kubernetes label selector", request.selector);
  command.add("--app APP", "The application that asks", request.app);
  command.add("--tags TAG,...", "The container's own tags", request.tags);
  command.add("--labels KEY=VALUE,...", "The container's own labels",
              [&](const std::string& text) { add_label(request.labels, text); });
  command.add("--resources NAME=N,...", "What it needs: cpu=2,memory=4Gi",
              [&](const std::string& text) { add_resource(request.resources, text); });
  command.add("--partition NAME", "Run in this partition only",
              [&](const std::string& text) { request.partition = text; });
  command.add("--spread SCOPE:TAG,...", "Keep domains within 1, or :SKEW, of each other",
              [&](const std::string& text) { add_spread(request.spread, text, false); });
  command.add(
      "--tolerate TAINT,...", "Taints that do not keep it off: KEY[=VALUE][:EFFECT], or *",
      [&](const std::string& text) { request.tolerations.push_back(parse_toleration(text)); });
  command.add("--score SCORE", "Arithmetic over a node, the highest first: 'free(cpu)'",
              request.score);
  command.flag("--bootstrap", "An `in` on its own tag holds while that tag is nowhere",
               request.bootstrap);
  command.flag("--ignore-cordon", "Unschedulable nodes pass too", request.ignore_cordon);
}

void declare_preferences(Command& command, Request& request) {
  command.add("--strategy NAME", "first-fit (the default), pack, balance or least-waste",
              [&](const std::string& text) { request.strategy = parse_strategy(text); });
  command.add("--prefer EXPRESSION", "Take nodes where this holds, if any fit",
              [&](const std::string& text) { request.prefer.push_back({.expression = text}); });
  command.add("--soft-spread SCOPE:TAG,...", "Take the emptiest domain that has room",
              [&](const std::string& text) { add_spread(request.spread, text, true); });
  command.flag("--guard", "Its `notin` and `at-most` terms also bind newcomers", request.guard);
}

}  // namespace berth::tools
