// The arena, the hash index and drafts, against plain models.

#include <doctest/doctest.h>

#include <map>
#include <random>
#include <vector>

#include "scratch_store.hpp"
#include "store/hash_index.hpp"
#include "store/key_list.hpp"
#include "support/errors.hpp"

namespace berth::store {
namespace {

using test::code_of;

struct Item {
  Entry entry;
};

constexpr HashIndex<Item> items(At<HashTable>{root_offset});

TEST_CASE("blocks overlap neither each other nor a region's stamps, and all come back") {
  ScratchStore store;
  std::mt19937 random(1);
  std::map<Offset, std::size_t> blocks;
  Writer writer(store);
  Transaction& transaction = writer.transaction();
  for (int i = 0; i < 2000; ++i) {
    const std::size_t bytes = 1 + (random() % (std::size_t{1} << (random() % 19)));
    REQUIRE(blocks.emplace(allocate(transaction, bytes), bytes).second);
    if (random() % 3 != 0) continue;
    const auto freed = blocks.extract(std::next(blocks.begin(), random() % blocks.size()));
    deallocate(transaction, freed.key(), freed.mapped());
  }
  Offset end = first_block_offset;
  for (const auto& [block, bytes] : blocks) {
    CHECK(block >= end);
    CHECK(block % region_bytes >= region_stamp_bytes);
    CHECK((block % region_bytes) + bytes <= region_bytes);
    end = block + bytes;
    deallocate(transaction, block, bytes);
  }
  CHECK(end > 2 * region_bytes);
  CHECK(transaction.get(arena_state).used_bytes == 0);
}

TEST_CASE("an abort gives back what was allocated") {
  ScratchStore store;
  Writer writer(store);
  const Offset first = allocate(writer.transaction(), 100);
  writer.transaction().abort();
  CHECK(writer.transaction().get(arena_state).used_bytes == 0);
  CHECK(allocate(writer.transaction(), 100) == first);
}

TEST_CASE("a block that is freed and reused keeps its old bytes for an older snapshot") {
  ScratchStore store;
  const At<Blob> blob{root_offset};
  store.write([&](Transaction& transaction) { assign(transaction, blob, "the first text"); });
  const Snapshot before = store.snapshot();
  store.write([&](Transaction& transaction) { assign(transaction, blob, "another string"); });
  CHECK(store.snapshot().get(blob).bytes == before.get(blob).bytes);
  CHECK(before.text(before.get(blob)) == "the first text");
}

TEST_CASE("a block past the largest, or past the table's maximum, is refused") {
  ScratchStore store(4096, 1 << 20);
  Writer writer(store);
  const auto take = [&](std::size_t bytes) {
    return code_of([&] { allocate(writer.transaction(), bytes); });
  };
  CHECK(take(largest_block_bytes + 1) == ErrorCode::limit);
  CHECK(take(1 << 20) == ErrorCode::no_space);
  CHECK(!take(1 << 19));
}

TEST_CASE("an index agrees with a map as it grows and shrinks") {
  ScratchStore store;
  std::mt19937 random(1);
  std::map<std::string, std::string> model;
  for (int i = 0; i < 6000; ++i) {
    const auto number = random() % 2500;
    const std::string key = std::string(number % 300, 'k') + std::to_string(number);
    store.write([&](Transaction& transaction) {
      const auto found = items.find(transaction, key);
      REQUIRE(static_cast<bool>(found) == (model.erase(key) != 0));
      if (found) return items.erase(transaction, found);
      items.insert(transaction, key, {}, model[key] = std::to_string(i));
    });
  }
  const Snapshot view = store.snapshot();
  std::map<std::string, std::string> stored;
  for (const auto item : items.all(view)) stored[key_of(view, item)] = payload_of(view, item);
  CHECK(stored == model);
  CHECK(items.size(view) > PagedArray<Ref<Entry>>::per_chunk);
}

TEST_CASE("a list's keys stay whole as it grows") {
  KeyList list;
  for (std::size_t size = 0; size < 200; ++size) list.add("k", std::string(size, 'v'));
  for (std::size_t size = 0; size < 200; ++size) {
    const std::string text = std::string(size, 'v').insert(0, 1, 'k');
    CHECK(list.keys()[size].text == text);
    CHECK(list.keys()[size].hash == Key(text).hash);
  }
}

TEST_CASE("keys with one hash stay apart") {
  ScratchStore store;
  store.write([](Transaction& transaction) {
    const auto first = items.insert(transaction, {"ab", 5});
    const auto second = items.insert(transaction, {"ac", 5});
    CHECK(items.find(transaction, {"ab", 5}) == first);
    items.erase(transaction, first);
    CHECK(!items.find(transaction, {"ab", 5}));
    CHECK(items.find(transaction, {"ac", 5}) == second);
  });
}

TEST_CASE("a draft changes nothing, may outgrow the heap, and goes back to a mark") {
  ScratchStore store;
  Draft draft;
  draft.reset(store.snapshot());
  Transaction trial(draft);
  items.insert(trial, std::string("kept"));
  const auto mark = draft.mark();
  for (int i = 0; i < 300; ++i) items.insert(trial, std::to_string(i), {}, std::string(1000, 'x'));
  CHECK(trial.get(arena_state).top > store.memory().header->backed_heap_bytes);
  CHECK(payload_of(trial, items.find(trial, std::string("299"))) == std::string(1000, 'x'));
  draft.undo_to(mark);
  CHECK(items.all(trial).size() == 1);
  CHECK(items.size(store.snapshot()) == 0);
}

TEST_CASE("a draft cannot end the transaction that a writer has open") {
  ScratchStore store;
  Draft draft;
  draft.reset(store.snapshot());
  Transaction trial(draft);
  trial.set(root_word, 2);
  store.write([&](Transaction& transaction) {
    transaction.set(root_word, 1);
    CHECK_THROWS_AS(trial.abort(), Error);
    CHECK_THROWS_AS(trial.commit(), Error);
  });
  CHECK(store.snapshot().get(root_word) == 1);
}

TEST_CASE("a draft on a copy can write to the page in which the copy ends") {
  ScratchStore store;
  At<Word> last;
  store.write([&](Transaction& transaction) {
    last = {allocate(transaction, word_bytes)};
    transaction.set(last, 1);
  });
  const HeapCopy copy = store.copy();
  Draft draft;
  draft.reset(copy.view());
  CHECK(Transaction(draft).add(last, 1) == 2);
}

}  // namespace
}  // namespace berth::store
