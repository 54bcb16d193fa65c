#pragma once

// What an allocation keeps of the request that it was placed for.

#include <berth/cluster.hpp>
#include <berth/request.hpp>

#include <cstddef>
#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "table/description.hpp"

namespace berth::engine {

Request kept_request(Allocation allocation);

// Gives rules, as a producer wrote them, their stored form. They must parse, since guards and the
// search for violations come from them. It remembers, so that a replica costs no parsing.
class RulesMemo {
 public:
  // Valid until the next call. `levels()` gives the names of the levels. Those that it has given
  // under one `context` are there for as long as that is used.
  template <class Levels>
  const table::Rules& of(const Allocation& allocation, std::uint64_t context,
                         const Levels& levels) {
    if (const table::Rules* known = find(allocation, context)) return *known;
    return add(allocation, levels());
  }

 private:
  const table::Rules* find(const Allocation& allocation, std::uint64_t context);
  const table::Rules& add(const Allocation& allocation, std::vector<std::string> levels);

  std::unordered_map<std::string, table::Rules> known_;
  std::size_t bytes_ = 0;
  std::string key_;  // that find() last looked for
  table::Rules none_;
};

}  // namespace berth::engine
