// Reads that outlast many writes, or the whole journal.

#include <doctest/doctest.h>

#include <array>
#include <random>
#include <vector>

#include "scratch_store.hpp"

namespace berth::store::long_read_test {
namespace {

constexpr std::uint64_t small_journal = 4096;
constexpr std::size_t small_records = small_journal / sizeof(UndoRecord);

using Block = std::array<Word, 2 * page_bytes / word_bytes>;

// Blocks that grow in number and change at random, and what they should hold.
struct Churned {
  void add_block() {
    store.write([&](Transaction& transaction) {
      places.push_back({allocate(transaction, sizeof(Block))});
      blocks.push_back(transaction.get(places.back()));
    });
  }

  void change(std::size_t words) {
    for (std::size_t i = 0; i < words; ++i) {
      const std::size_t block = random() % blocks.size();
      const std::size_t word = random() % Block().size();
      blocks[block][word] = random();
      store.write([&](Transaction& transaction) {
        transaction.set(places[block][word], blocks[block][word]);
      });
    }
  }

  [[nodiscard]] bool is_as_in(const Snapshot& view) const {
    for (std::size_t i = 0; i < blocks.size(); ++i) {
      if (view.get(places[i]) != blocks[i]) return false;
    }
    return true;
  }

  ScratchStore store{small_journal};
  std::vector<At<Block>> places;
  std::vector<Block> blocks;
  std::mt19937 random{1};
};

TEST_CASE("a long read rewinds a page once, and has it still when the journal has moved on") {
  ScratchStore store(small_journal);
  const auto count_up = [&] {
    store.write([](Transaction& transaction) { transaction.add(root_word, 1); });
  };
  int attempts = 0;
  store.read_at_length([&](const Snapshot& view) {
    ++attempts;
    const Snapshot forgetful = store.snapshot();
    for (std::size_t i = 0; i < 2 * small_records; ++i) {
      count_up();
      REQUIRE(view.get(root_word) == 0);
    }
    CHECK_THROWS_AS(std::ignore = forgetful.get(root_word), Lapped);
  });
  CHECK(attempts == 1);
}

TEST_CASE_FIXTURE(Churned, "a copy whose passes were lapped is whole after the first that is not") {
  for (int i = 0; i < 40; ++i) add_block();
  for (int round = 0; round < 50; ++round) {
    HeapCopy copy;
    for (int pass = 0; pass <= round % 3; ++pass) {
      change(20);
      const Snapshot view = store.snapshot();
      add_block();
      change(small_records + 1);
      REQUIRE_THROWS_AS(copy.catch_up_with(view), Lapped);
    }
    copy.catch_up_with(store.snapshot());
    REQUIRE(is_as_in(copy.view()));
  }
}

TEST_CASE_FIXTURE(Churned, "a pass copies only the pages that were written since the one before") {
  for (int i = 0; i < 3; ++i) add_block();
  change(100);
  HeapCopy copy(store.snapshot());
  // Behind the journal's back, so that a pass which read the page again would show it.
  const Offset unstamped = places[0].offset;
  store.memory().heap[unstamped] ^= std::byte{1};
  store.write([&](Transaction& transaction) { transaction.set(places[2][7], blocks[2][7] = 5); });
  copy.catch_up_with(store.snapshot());
  CHECK(is_as_in(copy.view()));
  CHECK(!is_as_in(store.snapshot()));
}

}  // namespace
}  // namespace berth::store::long_read_test
