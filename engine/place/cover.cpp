#include "cover.hpp"

#include <algorithm>
#include <span>

namespace berth::engine {
namespace {

void sort_by_room(std::span<Index> domains, const SizeSurvey& size) {
  std::ranges::sort(domains, {},
                    [&](Index domain) { return std::pair(-size.room[domain], domain); });
}

// Takes the roomiest, but for the last: that is the tightest which will do. False if they fall
// short.
bool extend(Cover& cover, const SizeSurvey& size) {
  std::int64_t missing = size.wanted;
  for (std::size_t i = 0; i < cover.fewest; ++i) missing -= size.room[cover.domains[i]];
  if (missing <= 0) return true;
  const auto rest = std::span(cover.domains).subspan(cover.fewest);
  sort_by_room(rest, size);
  for (auto next = rest.begin(); next != rest.end(); missing -= size.room[*next++]) {
    ++cover.fewest;
    const auto too_small = std::partition_point(
        next, rest.end(), [&](Index domain) { return size.room[domain] >= missing; });
    if (too_small == next) continue;
    std::rotate(next, too_small - 1, too_small);
    return true;
  }
  return false;
}

}  // namespace

Cover cover_of(const Survey& survey) {
  const auto sizes = survey.sizes();
  Cover cover;
  for (Index domain = 0; domain < survey.domains(); ++domain) {
    const auto has_room = [&](const SizeSurvey& size) { return size.room[domain] > 0; };
    if (std::ranges::any_of(sizes, has_room)) cover.domains.push_back(domain);
  }
  if (!std::ranges::all_of(sizes, [&](const SizeSurvey& size) { return extend(cover, size); })) {
    cover.fewest = 0;
  }
  if (sizes.size() > 1) sort_by_room(std::span(cover.domains).subspan(cover.fewest), sizes[0]);
  return cover;
}

}  // namespace berth::engine
