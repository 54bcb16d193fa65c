#include "request.hpp"

#include <algorithm>
#include <utility>

namespace reference {
namespace {

template <class Items>
std::string joined(const Items& items, const char* separator) {
  std::string text;
  const char* next = "";
  for (const auto& item : items) {
    text += std::exchange(next, separator);
    if constexpr (requires { item.text(); }) {
      text += item.text();
    } else {
      text += item;
    }
  }
  return text;
}

std::string bound_text(std::int64_t bound) {
  return bound == no_bound ? "Int.MAX" : std::to_string(bound);
}

}  // namespace

std::string Target::text() const {
  std::string name = tag.empty() ? "[" + joined(requirements, ",") + "]" : tag;
  switch (space) {
    case Space::self:
      return "self/" + name;
    case Space::not_self:
      return "not-self/" + name;
    case Space::all:
      return "all/" + name;
    case Space::app_id:
      return "app-id/" + owner + "/" + name;
    case Space::app_tag:
      return "app-tag/" + owner + "/" + name;
    default:
      return name;
  }
}

std::string Expression::text() const {
  const std::string counted = scope + "," + joined(targets, ",");
  switch (kind) {
    case Kind::in:
      return "in," + counted;
    case Kind::notin:
      return "notin," + counted;
    case Kind::cardinality:
      return "cardinality," + counted + "," + bound_text(min) + "," + bound_text(max);
    case Kind::at_most:
      return "at-most," + counted + "," + bound_text(max);
    case Kind::has:
    case Kind::lacks:
      if (scope.empty()) return key + (kind == Kind::has ? "=" : "!=") + joined(values, ",");
      return (kind == Kind::has ? "in," : "notin,") + scope + "," + key + "=[" +
             joined(values, ":") + "]";
    default:
      if (parts.empty()) return {};
      return (kind == Kind::all_of ? "AND(" : "OR(") + joined(parts, ":") + ")";
  }
}

bool Expression::counts_containers() const {
  return !targets.empty() || std::ranges::any_of(parts, &Expression::counts_containers);
}

std::vector<Expression> Expression::conjuncts() const {
  if (kind != Kind::all_of && targets.empty()) return {*this};
  std::vector<Expression> found;
  for (const Target& target : targets) found.emplace_back(*this).targets = {target};
  for (const Expression& part : parts) {
    for (Expression& each : part.conjuncts()) found.push_back(std::move(each));
  }
  return found;
}

std::string Requirement::text() const {
  switch (test) {
    case Test::exists:
      return key;
    case Test::missing:
      return "!" + key;
    case Test::in:
      return key + " in (" + joined(values, ",") + ")";
    case Test::notin:
      return key + " notin (" + joined(values, ",") + ")";
    default:
      return key + (test == Test::above ? ">" : "<") + std::to_string(number);
  }
}

std::string Score::text() const {
  if (function.empty()) return std::to_string(number);
  if (function == "count") return "count(" + name + "," + target.text() + ")";
  if (function == "holds") return "holds(" + expression.text() + ")";
  if (parts.empty()) return function + "(" + name + ")";
  if (function.size() > 1) return function + "(" + joined(parts, ",") + ")";
  return (parts.size() == 1 ? "-(" : "(") + joined(parts, function.c_str()) + ")";
}

std::string Request::selector_text() const {
  return joined(selector, ",");
}

std::string Request::text() const {
  std::string line = "app '" + app + "' tags '" + joined(tags, ",") + "' " + expression.text();
  for (const auto& [key, value] : labels) line.append(" label ").append(key).append("=") += value;
  if (!selector.empty()) line += " selector " + selector_text();
  for (const auto& [name, amount] : resources) line += " " + name + "=" + std::to_string(amount);
  if (!partition.empty()) line += " partition " + partition;
  if (bootstrap) line += " bootstrap";
  if (guard) line += " guard";
  for (const Spread& each : spreads) {
    line +=
        " spread " + each.scope + "," + each.target.text() + "," + std::to_string(each.max_skew);
    line += (each.soft ? " soft" : "") + (" of " + std::to_string(each.min_domains));
    if (each.honors_affinity) line += *each.honors_affinity ? " by affinity" : " not by affinity";
    if (each.honors_taints) line += *each.honors_taints ? " by taints" : " not by taints";
  }
  for (const auto& [key, value, effect] : tolerations) {
    line.append(" tolerates ").append(key).append("=").append(value).append(":") += effect;
  }
  return node.empty() ? line : line + " on " + node;
}

}  // namespace reference
