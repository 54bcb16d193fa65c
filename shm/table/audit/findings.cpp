#include "findings.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "table/index/cells.hpp"

namespace berth::table {

void Findings::report(std::string_view subject, std::string_view problem) {
  constexpr std::size_t most_problems = 100;
  if (problems_.size() < most_problems) problems_.push_back(fmt::format("{} {}", subject, problem));
}

bool Findings::has_counts(Cells cells, Digest expected) const {
  Digest scanned;
  std::size_t size = 0;
  bool sound = true;
  for_each_count(view_, cells, [&](Index index, std::uint32_t count) {
    scanned.add(index, count);
    ++size;
    sound = sound && count != 0 && count_at(view_, cells, index) == count;
  });
  if (is_paged(cells)) {
    std::size_t bytes_set = 0;
    for_each_chunk(view_.get(paged_part(cells)).low, [&](std::size_t, const auto& low) {
      bytes_set += low.size() - std::count(low.begin(), low.end(), 0);
    });
    sound = sound && bytes_set == size;
  }
  return sound && scanned == expected && size == cells.size;
}

void Findings::check_counts(std::string_view subject, const std::array<Cells, scope_limit>& cells,
                            const ColumnDigest& expected) {
  for (Scope scope = 0; scope < scope_limit; ++scope) {
    if (has_counts(cells[scope], expected.scopes[scope])) continue;
    report(subject, scope == node_scope ? "has wrong counts on nodes"
                                        : "has wrong counts in racks or levels");
  }
}

}  // namespace berth::table
