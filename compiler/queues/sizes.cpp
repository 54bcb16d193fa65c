// Reads the sizes of queues, as the two schedulers' files spell them.

#include <fmt/format.h>

#include <cmath>

#include "names.hpp"
#include "queues/readers.hpp"

namespace berth::queues {
namespace {

// So that the sum of any number of weights, times a percentage, fits in 64 bits.
constexpr double heaviest_weight = 100'000;
constexpr double mebibyte = 1 << 20;

double number_in(std::string_view text, double most, std::string_view what) {
  const auto number = parse_number<double>(trim(text));
  if (number && *number >= 0 && *number <= most) return *number;
  refuse(fmt::format("{} is a number from 0 to {}", what, most));
}

std::pair<std::int64_t, std::int64_t> percentage_in(std::string_view text) {
  if (text.ends_with('%')) text.remove_suffix(1);
  return {std::llround(number_in(text, 100, "a percentage") * 1000), hundred_percent};
}

Quantity weight_in(std::string_view text) {
  return Quantity::from_thousandths(
      std::llround(number_in(text, heaviest_weight, "a weight") * 1000));
}

std::string resource_named(std::string_view name) {
  if (name.empty()) refuse("a resource has no name");
  if (name == "vcores") return "cpu";
  return name == "memory-mb" || name == "mb" ? "memory" : std::string(name);
}

// Memory with no unit is in Mi.
Quantity amount_in(const std::string& resource, std::string_view text) {
  if (resource != "memory" || text.find_first_not_of("0123456789.") != std::string_view::npos)
    return text;
  return Quantity::saturating(fmt::format("{:.0f}", number_in(text, 1e19, "an amount") * mebibyte));
}

// Splits "memory=4096, vcores=2", and the older "4096 mb, 2 vcores" and "50% memory, 20% cpu".
std::vector<std::pair<std::string, std::string>> figures_in(std::string_view text) {
  std::vector<std::pair<std::string, std::string>> figures;
  if (text.find('=') != std::string_view::npos) {
    for (const std::string& item : split_list(text)) {
      const auto sides = split(item, '=');
      if (sides.size() != 2) refuse("each resource is given as NAME=AMOUNT");
      figures.emplace_back(resource_named(sides[0]), sides[1]);
    }
    return figures;
  }
  for (std::string rest = lower_case(text); !trim(rest).empty();) {
    const std::size_t name = rest.find_first_not_of("0123456789.% \t\r\n");
    const std::size_t end = rest.find_first_of(", \t\r\n", name);
    const std::string unit = name == std::string::npos ? "" : rest.substr(name, end - name);
    if (unit != "mb" && unit != "vcores" && unit != "memory" && unit != "cpu")
      refuse("resources are given as 'X mb, Y vcores' or as 'memory-mb=X, vcores=Y'");
    figures.emplace_back(resource_named(unit), trim(std::string_view(rest).substr(0, name)));
    rest.erase(0, rest.find_first_not_of(", \t\r\n", end));
  }
  return figures;
}

// `weights` is null where there can be none.
void read_capacity_into(Allotment& allotment, Resources* weights, std::string_view text) {
  const bool is_list = text.starts_with('[') && text.ends_with(']');
  const auto figures = is_list ? figures_in(text.substr(1, text.size() - 2))
                               : std::vector{std::pair(std::string(), std::string(text))};
  for (const auto& [resource, figure] : figures) {
    if (weights != nullptr && figure.ends_with('w')) {
      (*weights)[resource] = weight_in(std::string_view(figure).substr(0, figure.size() - 1));
    } else if (!is_list || figure.ends_with('%')) {
      allotment.of_parent[resource] = percentage_in(figure);
    } else {
      allotment.amounts[resource] = amount_in(resource, figure);
    }
  }
}

void read_resources_into(Allotment& allotment, std::string_view text) {
  if (text.ends_with('%') && text.find_first_of("=,") == std::string_view::npos) {
    allotment.of_cluster.emplace(Allotment::every_resource, percentage_in(text));
    return;
  }
  for (const auto& [resource, figure] : figures_in(text)) {
    if (figure.ends_with('%')) {
      allotment.of_cluster[resource] = percentage_in(figure);
    } else {
      allotment.amounts[resource] = amount_in(resource, figure);
    }
  }
}

}  // namespace

void SizeReader::read(std::string_view setting, const std::string& path, const Source& value) {
  const std::string_view text = trim(value.text());
  if (text.empty()) return;
  auto& [guaranteed, ceiling] = sizes_[path];
  try {
    if (setting == "capacity") {
      read_capacity_into(guaranteed, &weights_[path], text);
    } else if (setting == "maximum-capacity") {
      if (text != "-1" && text != "-1.0") read_capacity_into(ceiling, nullptr, text);
    } else if (setting == "weight") {
      weights_[path][""] = weight_in(text);
    } else {
      read_resources_into(setting == "minResources" ? guaranteed : ceiling, text);
    }
  } catch (const Error& error) {
    findings_.error(value.at(0), fmt::format("the {} of {} is {}: {}", setting, quote(path),
                                             quote(text), error.what()));
  }
}

void SizeReader::note_unapplied(const std::string& kind, const Origin& origin) {
  if (unapplied_.insert(kind).second) findings_.warn(origin, quote(kind) + " is not applied");
}

QueueSizes SizeReader::finish() && {
  // Both are by the parent's path and the resource.
  std::map<std::pair<std::string_view, std::string_view>, std::int64_t> weighed;
  std::map<std::pair<std::string_view, std::string_view>, std::int64_t> taken;
  for (const auto& [path, weights] : weights_) {
    for (const auto& [resource, weight] : weights)
      weighed[{parent_of(path), resource}] += weight.thousandths();
  }
  for (const auto& [path, size] : sizes_) {
    for (const auto& [resource, percent] : size.guaranteed.of_parent)
      taken[{parent_of(path), resource}] += percent.first;
  }
  for (const auto& [path, weights] : weights_) {
    for (const auto& [resource, weight] : weights) {
      const std::pair<std::string_view, std::string_view> key(parent_of(path), resource);
      sizes_[path].guaranteed.of_parent[resource] = {
          weight.thousandths() * std::max<std::int64_t>(hundred_percent - taken[key], 0),
          std::max<std::int64_t>(weighed[key], 1) * hundred_percent};
    }
  }
  // The root is guaranteed all that there is.
  if (const auto top = sizes_.find(root); top != sizes_.end()) top->second.guaranteed = {};
  std::erase_if(sizes_, [](const auto& each) { return each.second == QueueSize(); });
  return std::move(sizes_);
}

}  // namespace berth::queues
