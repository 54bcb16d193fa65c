#include <algorithm>
#include <cmath>
#include <optional>

#include "cluster.hpp"

namespace reference {
namespace {

double amount_in(const Amounts& amounts, const std::string& resource) {
  return amounts.contains(resource) ? static_cast<double>(amounts.at(resource)) : 0;
}

Numbers read_input(const Cluster& cluster, const Request& asker, const Score& input) {
  if (input.function == "free") return free_amounts(cluster, input.name);
  if (input.function == "count") return counts_for(cluster, asker, input.name, input.target);
  const Verdicts verdicts = evaluate(cluster, asker, input.expression);
  Numbers numbers;
  for (const auto& [name, node] : cluster.nodes) {
    double value = input.number;
    if (input.function == "holds") value = verdicts[numbers.size()] ? 1 : 0;
    if (input.function == "capacity") value = amount_in(node.capacity, input.name);
    if (input.function == "need") value = amount_in(asker.resources, input.name);
    numbers[name] = value;
  }
  return numbers;
}

Valued combined(const std::string& function, Valued left, Valued right) {
  const double largest = std::max(left.largest, right.largest);
  if (function == "+") return {left.value + right.value, left.largest + right.largest};
  if (function == "-") return {left.value - right.value, left.largest + right.largest};
  if (function == "*") return {left.value * right.value, left.largest * right.largest};
  if (function == "min") return {std::min(left.value, right.value), largest};
  if (function == "max") return {std::max(left.value, right.value), largest};
  if (right.value == 0) return {};
  return {left.value / right.value, left.largest / std::abs(right.value)};
}

}  // namespace

std::map<std::string, Valued> evaluate(const Cluster& cluster, const Request& asker,
                                       const Score& score) {
  std::map<std::string, Valued> values;
  if (score.parts.empty()) {
    Numbers numbers = read_input(cluster, asker, score);
    for (const auto& [name, node] : cluster.nodes)
      values[name] = {numbers[name], std::abs(numbers[name])};
    return values;
  }
  values = evaluate(cluster, asker, score.parts[0]);
  if (score.function == "highest" || score.function == "lowest") {
    std::optional<Valued> extreme;
    for (const auto& name : answer(cluster, asker)) {
      const Valued next = values.at(name);
      extreme = combined(score.function == "highest" ? "max" : "min", extreme.value_or(next), next);
    }
    for (auto& [name, each] : values) each = extreme.value_or(Valued());
  }
  for (auto& [name, each] : values) {
    if (score.function == "abs") each.value = std::abs(each.value);
    if (score.function == "-" && score.parts.size() == 1) each.value = -each.value;
  }
  for (std::size_t i = 1; i < score.parts.size(); ++i) {
    for (const auto& [name, next] : evaluate(cluster, asker, score.parts[i])) {
      values[name] = combined(score.function, values[name], next);
    }
  }
  return values;
}

}  // namespace reference
