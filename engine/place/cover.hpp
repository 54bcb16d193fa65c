#pragma once

// The fewest domains whose room adds up to a gang.

#include <cstddef>
#include <vector>

#include "survey.hpp"

namespace berth::engine {

struct Cover {
  // Every domain that has room for some of the gang: the fewest, then the rest by their room.
  std::vector<Index> domains{};
  std::size_t fewest = 0;  // 0 if even all of them fall short
};

Cover cover_of(const Survey& survey);

}  // namespace berth::engine
