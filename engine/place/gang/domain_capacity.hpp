#pragma once

// The fewest domains whose room adds up to a gang.

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "gang_bounds.hpp"

namespace berth::engine {

// How much of a gang each domain of a scope could hold, from one pass over the columns. It may be
// too hopeful, and is never too gloomy: a domain that it rules out cannot hold the gang.

// The gang's containers of one size.
struct SizeCapacity {
  std::int64_t wanted = 0;
  std::vector<std::int64_t> room{};  // by domain, if they had it to themselves
};

class DomainCapacity {
 public:
  // Some of the gang is left.
  DomainCapacity(Evaluator& evaluator, const Snapshot& view, const Gang& gang, Scope scope,
                 const Region* region, std::size_t& work);

  [[nodiscard]] Index domains() const { return static_cast<Index>(room_.size()); }
  // The most numerous first. Only its room is counted in full; the others', as far as is wanted.
  [[nodiscard]] std::span<const SizeCapacity> sizes() const { return sizes_; }

  // For the most numerous, less the least that any other size would take from them.
  [[nodiscard]] std::int64_t room(Index domain) const { return room_[domain]; }
  [[nodiscard]] bool may_hold(Index domain) const;
  // The domain that may hold the most of the gang; nowhere if none holds any.
  [[nodiscard]] Index roomiest() const;

 private:
  std::vector<SizeCapacity> sizes_;
  std::vector<std::int64_t> room_;
};

struct Cover {
  // Every domain that has room for some of the gang: the fewest, then the rest by their room.
  std::vector<Index> domains{};
  std::size_t fewest = 0;  // 0 if even all of them fall short
};

Cover cover_of(const DomainCapacity& capacity);

}  // namespace berth::engine
