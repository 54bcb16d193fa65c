#pragma once

// How much of a gang each domain of a scope could hold, from one pass over the columns. It may be
// too hopeful, and is never too gloomy: a domain that it rules out cannot hold the gang.

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "outlook.hpp"

namespace berth::engine {

// The gang's containers of one size.
struct SizeSurvey {
  std::int64_t wanted = 0;
  std::vector<std::int64_t> room{};  // by domain, if they had it to themselves
};

class Survey {
 public:
  // Some of the gang is left.
  Survey(Evaluator& evaluator, const Snapshot& view, const Gang& gang, Scope scope,
         const Region* region, std::size_t& work);

  [[nodiscard]] Index domains() const { return static_cast<Index>(room_.size()); }
  // The most numerous first. Only its room is counted in full; the others', as far as is wanted.
  [[nodiscard]] std::span<const SizeSurvey> sizes() const { return sizes_; }

  // For the most numerous, less the least that any other size would take from them.
  [[nodiscard]] std::int64_t room(Index domain) const { return room_[domain]; }
  [[nodiscard]] bool may_hold(Index domain) const;
  // The domain that may hold the most of the gang; nowhere if none holds any.
  [[nodiscard]] Index roomiest() const;

 private:
  std::vector<SizeSurvey> sizes_;
  std::vector<std::int64_t> room_;
};

}  // namespace berth::engine
