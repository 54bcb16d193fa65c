#include "likeness.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <vector>

#include "text.hpp"

namespace berth {
namespace {

constexpr std::size_t unlike = 100;

// Characters added, dropped, changed, or swapped with a neighbour.
std::size_t slips_between(std::string_view left, std::string_view right) {
  std::array<std::vector<std::size_t>, 3> rows;
  rows.fill(std::vector<std::size_t>(right.size() + 1));
  auto& [older, old, row] = rows;
  std::iota(row.begin(), row.end(), 0);
  for (std::size_t i = 1; i <= left.size(); ++i) {
    std::ranges::rotate(rows, rows.begin() + 1);
    row[0] = i;
    for (std::size_t j = 1; j <= right.size(); ++j) {
      row[j] = std::min(
          {old[j] + 1, row[j - 1] + 1, old[j - 1] + (left[i - 1] == right[j - 1] ? 0 : 1)});
      const bool is_swap =
          i > 1 && j > 1 && left[i - 1] == right[j - 2] && left[i - 2] == right[j - 1];
      if (is_swap) row[j] = std::min(row[j], older[j - 2] + 1);
    }
  }
  return row.back();
}

// People also leave out a prefix, as of "nvidia.com/gpu", or stop short: "mem".
std::size_t unlikeness(std::string_view typed, std::string_view known) {
  const std::size_t most_slips = std::min<std::size_t>(typed.size() / 3, 2);
  const std::string_view bare = known.substr(known.rfind('/') + 1);
  std::size_t least = unlike;
  for (const std::string_view form : {known, bare}) {
    if (std::max(form.size(), typed.size()) - std::min(form.size(), typed.size()) > most_slips)
      continue;
    if (const std::size_t slips = slips_between(typed, form); slips <= most_slips)
      least = std::min(least, slips);
  }
  const bool stops_short = std::min(typed.size(), bare.size()) >= 3 &&
                           (bare.starts_with(typed) || typed.starts_with(bare));
  return stops_short ? std::min<std::size_t>(least, 2) : least;
}

}  // namespace

std::string did_you_mean(std::string_view name, std::span<const std::string> known) {
  const std::string typed = lower_case(name);
  std::pair<std::size_t, std::string_view> best(unlike, "");
  for (const std::string& each : known)
    best = std::min(best, {unlikeness(typed, lower_case(each)), each});
  return best.first == unlike ? "" : ": did you mean " + quote(best.second) + '?';
}

}  // namespace berth
