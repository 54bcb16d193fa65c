#pragma once

#include <chrono>
#include <cstdint>

#include "store/arena.hpp"
#include "store/store.hpp"

namespace berth::store {

// A store that never gets a name, so there is nothing to remove.
struct ScratchStore : Store {
  explicit ScratchStore(std::uint64_t journal_bytes = 1 << 20, std::uint64_t max_bytes = 64 << 20)
      : Store(Segment::create("/tmp/berth-store-test", {.max_bytes = max_bytes,
                                                        .journal_bytes = journal_bytes,
                                                        .change_log_bytes = 4096}),
              std::chrono::seconds(60)) {}

  template <class Change>
  void write(const Change& change) {
    Writer writer(*this);
    change(writer.transaction());
    writer.transaction().commit();
  }

  [[nodiscard]] const Memory& memory() const { return segment().memory(); }
};

// The first of the words that the store leaves to its user.
inline constexpr At<Word> root_word{root_offset};

}  // namespace berth::store
