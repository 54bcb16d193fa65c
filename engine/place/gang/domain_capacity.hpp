#pragma once

#include "gang_bounds.hpp"

namespace berth::engine {

// DomainCapacity estimates how much of a gang each domain of a scope could hold, from one pass over
// the columns. It is an upper bound, so a domain that it rules out cannot hold the gang.

// This is the demand and the room for the gang's containers of one size.
struct SizeCapacity {
  std::int64_t wanted = 0;
  std::vector<std::int64_t> room{};  // by domain, if this size had the domain to itself
};

// A cover is the fewest domains whose room adds up to a gang.
struct Cover {
  // These have room for some of the gang. The first `fewest` cover it; the rest go by their room.
  std::vector<Index> domains{};
  std::size_t fewest = 0;  // This is 0 if even all the domains fall short.
};

class DomainCapacity {
 public:
  // The gang must have containers left to place.
  DomainCapacity(const SearchState& state, Scope scope);

  [[nodiscard]] Index domains() const { return static_cast<Index>(room_.size()); }
  // Returns the room for the most numerous size, less the least that another size would displace.
  [[nodiscard]] std::int64_t room(Index domain) const { return room_[domain]; }
  [[nodiscard]] bool may_hold(Index domain) const;
  // Returns the domain that may hold the most of the gang, or `nowhere` if none holds any.
  [[nodiscard]] Index roomiest() const;
  [[nodiscard]] Cover cover() const;

 private:
  // The most numerous size is first. Its room is counted in full, the others' only up to `wanted`.
  std::vector<SizeCapacity> sizes_;
  std::vector<std::int64_t> room_;
};

}  // namespace berth::engine
