// Transactions, snapshots, lapping, the brake and the event ring; alone, and between threads.

#include <doctest/doctest.h>
#include <fcntl.h>

#include <atomic>
#include <numeric>
#include <random>
#include <thread>
#include <vector>

#include "scratch_store.hpp"
#include "store/event_ring.hpp"
#include "support/errors.hpp"

namespace berth::store {
namespace {

using namespace std::chrono_literals;
using test::code_of;

constexpr std::uint64_t small_journal = 4096;
constexpr Position small_records = small_journal / sizeof(UndoRecord);

// Several pages of accounts whose sum is always zero.
constexpr std::size_t tested_bytes = 6 * page_bytes;
using Accounts = std::array<Word, tested_bytes / word_bytes>;
constexpr At<Accounts> accounts{root_offset};

void transfer(Transaction& transaction, std::mt19937& random) {
  const auto amount = static_cast<std::int64_t>(random() % 1000) + 1;
  transaction.add(accounts[random() % Accounts().size()], amount);
  transaction.add(accounts[random() % Accounts().size()], -amount);
}

Word sum(const Accounts& words) {
  return std::accumulate(words.begin(), words.end(), Word{0});
}

void count_up(ScratchStore& store, Position times) {
  for (Position i = 0; i < times; ++i) {
    store.write([](Transaction& transaction) { transaction.add(root_word, 1); });
  }
}

bool is_braked(const ScratchStore& store) {
  constexpr std::int64_t every_deadline = std::int64_t{1} << 50;
  return store.segment().file().is_barred(F_WRLCK, lock_bytes::first_brake, every_deadline);
}

std::uint64_t version_of(const ScratchStore& store) {
  return store.read([](const Snapshot& view) { return view.version(); });
}

void log(ScratchStore& store, const std::string& events) {
  store.write([&](Transaction& transaction) { transaction.events()->append(events); });
}

std::string events_of(std::uint64_t version) {
  std::string events(1 + (version % 90), static_cast<char>('a' + (version % 26)));
  return events;
}

TEST_CASE("a write is seen once it commits, and only by later snapshots") {
  ScratchStore store;
  const Snapshot before = store.snapshot();
  store.write([&](Transaction& transaction) {
    transaction.set(root_word, 7);
    CHECK(transaction.get(root_word) == 7);
    CHECK(store.snapshot().get(root_word) == 0);
  });
  CHECK(store.snapshot().get(root_word) == 7);
  CHECK(before.get(root_word) == 0);
}

TEST_CASE("every snapshot keeps its bytes through unaligned writes and aborts") {
  ScratchStore store;
  std::mt19937 random(1);
  std::string model(tested_bytes, '\0');
  std::vector<std::pair<Snapshot, std::string>> history;
  for (int round = 0; round < 200; ++round) {
    Writer writer(store);
    const std::string bytes(1 + (random() % 700), static_cast<char>(random()));
    const std::size_t start = random() % (tested_bytes - bytes.size());
    writer.transaction().write(root_offset + start, bytes.data(), bytes.size());
    if (random() % 3 == 0) continue;
    writer.transaction().commit();
    history.emplace_back(store.snapshot(), model.replace(start, bytes.size(), bytes));
  }
  for (const auto& [view, bytes] : history) {
    CHECK(view.text(root_offset, tested_bytes) == bytes);
    CHECK(view.text(root_offset + 509, 6) == bytes.substr(509, 6));
  }
}

TEST_CASE("a transaction fails, whole, at the record that would fill the journal") {
  ScratchStore store(small_journal);
  const auto fill = [&](Position words) {
    return code_of([&] {
      store.write([&](Transaction& transaction) {
        for (Position i = 0; i < words; ++i) transaction.set(root_word + i, 1);
      });
    });
  };
  CHECK(fill(small_records) == ErrorCode::limit);
  CHECK(sum(store.snapshot().get(accounts)) == 0);
  CHECK(!fill(small_records - 1));
  CHECK(sum(store.snapshot().get(accounts)) == small_records - 1);
}

TEST_CASE("a snapshot is lapped by exactly a ring of records, and only on changed pages") {
  ScratchStore store(small_journal);
  const Snapshot view = store.snapshot();
  count_up(store, small_records - 1);
  CHECK(view.get(root_word) == 0);
  count_up(store, 1);
  CHECK_THROWS_AS(std::ignore = view.get(root_word), Lapped);
  CHECK(view.get(root_word + (page_bytes / word_bytes)) == 0);
}

TEST_CASE("a lapped read starts again on a newer snapshot") {
  ScratchStore store(small_journal);
  int attempts = 0;
  const Word seen = store.read([&](const Snapshot& view) {
    if (++attempts == 1) count_up(store, small_records);
    return view.get(root_word);
  });
  CHECK(attempts == 2);
  CHECK(seen == small_records);
}

TEST_CASE("a long read that is lapped starts again on a copy, which nothing laps") {
  ScratchStore store(small_journal);
  int attempts = 0;
  const Word seen = store.read_at_length([&](const Snapshot& view) {
    ++attempts;
    CHECK(!is_braked(store));
    count_up(store, small_records);
    return view.get(root_word);
  });
  CHECK(attempts == 2);
  CHECK(seen == small_records);
}

TEST_CASE("a read that is always lapped ends in an error") {
  const ScratchStore store;
  CHECK(code_of([&] { store.read([](const Snapshot&) { throw Lapped(); }); }) ==
        ErrorCode::fell_behind);
}

TEST_CASE("a scan says when its bytes changed under it") {
  ScratchStore store;
  const Snapshot view = store.snapshot();
  std::array<std::byte, word_bytes> spare{};
  const auto scan = [&](const auto& kernel) {
    return view.scan(root_offset, word_bytes, spare.data(), kernel);
  };
  CHECK(!scan([&](const std::byte*) { count_up(store, 1); }));
  CHECK(scan([](const std::byte* bytes) { CHECK(bytes[0] == std::byte{0}); }));
}

TEST_CASE("a stamp from the future is damage, not an endless search") {
  ScratchStore store;
  const Snapshot snapshot = store.snapshot();
  count_up(store, 1);  // until a writer moves, no stamp is looked at
  journal::stamp_of(store.memory(), root_offset).store(Position{1} << 60);
  CHECK(code_of([&] { std::ignore = snapshot.get(root_word); }) == ErrorCode::bad_table);
}

TEST_CASE("a journal of rubbish is rolled back without leaving the heap") {
  ScratchStore store(small_journal);
  std::memset(store.memory().journal, 0xff, small_journal);
  store.memory().header->head = Position{1} << 60;
  count_up(store, 1);
  CHECK(store.snapshot().get(root_word) == 1);
}

TEST_CASE("a new attachment's first write waits for a brake") {
  ScratchStore store;
  std::atomic<bool> has_written = false;
  std::optional<Brake> brake(std::in_place, store.segment(), Brake::longest);
  std::jthread writer([&] {
    const Writer first(store);
    has_written = true;
  });
  std::this_thread::sleep_for(100ms);
  CHECK(!has_written);
  brake.reset();
  writer.join();
  CHECK(has_written);
}

TEST_CASE("a reader that is too slow for a writer that never pauses brakes it, and finishes") {
  ScratchStore store(small_journal);
  const std::jthread writer([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) count_up(store, 1);
  });
  std::vector<bool> braked;  // at each attempt
  store.read([&](const Snapshot& view) {
    braked.push_back(is_braked(store));
    // It dawdles until it is lapped, or its brake has had time to show that it will not be.
    const auto until = std::chrono::steady_clock::now() + (braked.back() ? 100ms : 60s);
    while (std::chrono::steady_clock::now() < until) {
      std::ignore = view.get(root_word);
      std::this_thread::sleep_for(1ms);
    }
  });
  REQUIRE(braked.size() >= 3);
  CHECK(!braked.front());
  CHECK(braked.back());
  CHECK(!is_braked(store));
}

TEST_CASE("a brake that is never released holds a writer until it lapses") {
  ScratchStore store(small_journal);
  const auto start =
      std::chrono::floor<std::chrono::milliseconds>(std::chrono::steady_clock::now());
  const Brake forgotten(store.segment(), 50ms);
  count_up(store, small_records);
  CHECK(std::chrono::steady_clock::now() >= start + 50ms);
  CHECK(is_braked(store));
  CHECK(store.snapshot().get(root_word) == small_records);
}

TEST_CASE("a writer that a brake holds does not hold the lock") {
  ScratchStore store(small_journal);
  store.write([](Transaction&) {});  // so that its next look for a brake is in mid-stream
  std::optional<Brake> brake(std::in_place, store.segment(), Brake::longest);
  const std::jthread writer([&] { count_up(store, small_records); });
  const auto written = [&] { return store.snapshot().position(); };
  while (written() < small_records / 4) std::this_thread::sleep_for(1ms);
  std::this_thread::sleep_for(20ms);
  CHECK(written() < small_records / 2);
  CHECK(!lock_holder(store.segment()));
  brake.reset();
}

TEST_CASE("threads that write exclude each other, and threads that read see whole transactions") {
  ScratchStore store(64 << 10);
  constexpr int writers = 3;
  constexpr int fewest_commits = 2000;
  constexpr int fewest_overlaps = 10;
  std::array<std::atomic<int>, 2> overlaps{};  // reads during which a writer committed, by kind
  std::atomic<std::uint64_t> commits = 0;
  std::atomic<int> writing = writers;
  std::atomic<int> torn = 0;
  const auto write = [&](unsigned seed) {
    std::mt19937 random(seed);
    const auto have_overlapped = [&] {
      return overlaps[0] >= fewest_overlaps && overlaps[1] >= fewest_overlaps;
    };
    for (int i = 0; i < fewest_commits || !have_overlapped(); ++i, ++commits) {
      Writer writer(store);
      writer.transaction().add(accounts[random() % Accounts().size()], 1);
      writer.transaction().abort();
      transfer(writer.transaction(), random);
      writer.transaction().events()->append("x");
      writer.transaction().commit();
    }
    --writing;
  };
  const auto read_overtaken = [&](const Snapshot& view) {
    std::this_thread::yield();  // or on one core no writer would come between
    const bool overtaken = store.snapshot().position() != view.position();
    return std::pair(view.get(accounts), overtaken);
  };
  const auto copy_overtaken = [&] {
    const Position before = store.snapshot().position();
    const HeapCopy copy = store.copy();
    return std::pair(copy.view().get(accounts), store.snapshot().position() != before);
  };
  const auto read = [&](bool by_copy) {
    while (writing > 0) {
      const auto [words, overtaken] = by_copy ? copy_overtaken() : store.read(read_overtaken);
      if (sum(words) != 0) ++torn;
      if (overtaken) ++overlaps[by_copy ? 1 : 0];
    }
  };
  {
    std::vector<std::jthread> threads;
    threads.emplace_back(read, true);
    threads.emplace_back(read, false);
    for (unsigned seed = 0; seed < writers; ++seed) threads.emplace_back(write, seed);
  }
  CHECK(torn == 0);
  CHECK(store.snapshot().version() == commits);
}

TEST_CASE("frames are found and read across the ring's end, until they are overwritten") {
  ScratchStore store;
  for (std::uint64_t version = 1; version <= 300; ++version) log(store, events_of(version));
  const Ledger history = store.snapshot().get(ledger);
  REQUIRE(history.events_end > 3 * store.memory().event_ring_bytes);
  auto cursor = event_ring::seek(store.memory(), history, 260).value();
  for (std::uint64_t version = 261; version <= 300; ++version) {
    const auto frame = event_ring::read(store.memory(), cursor).value();
    CHECK(frame.version == version);
    CHECK(frame.events == events_of(version));
    cursor = frame.next;
  }
  CHECK(cursor == history.events_end);
  CHECK(!event_ring::read(store.memory(), 0));
  CHECK(!event_ring::seek(store.memory(), history, 100));
}

TEST_CASE("a frame larger than the ring commits, and is a gap to its readers") {
  ScratchStore store;
  log(store, std::string(5000, 'x'));
  CHECK(store.snapshot().version() == 1);
  CHECK(!event_ring::read(store.memory(), 0));
}

TEST_CASE("a thread that follows the ring gets each frame whole, or not at all") {
  ScratchStore store;
  const std::jthread writer([&](const std::stop_token& stop) {
    for (std::uint64_t version = 1; !stop.stop_requested(); ++version) {
      log(store, events_of(version));
    }
  });
  int whole = 0;
  int overwritten = 0;  // between finding it and reading it
  for (int turn = 1; whole < 1000 || overwritten < 10 || version_of(store) < 5000; ++turn) {
    const Ledger history = store.read([](const Snapshot& view) { return view.get(ledger); });
    // The oldest that the ring may have, which the writer is about to overwrite.
    const std::uint64_t after = history.version - std::min<std::uint64_t>(history.version, 40);
    const auto cursor = event_ring::seek(store.memory(), history, after);
    if (!cursor || history.version == 0) continue;
    while (turn % 100 == 0 && version_of(store) < history.version + 100) std::this_thread::yield();
    const auto frame = event_ring::read(store.memory(), *cursor);
    ++(frame ? whole : overwritten);
    if (!frame) continue;
    REQUIRE(frame->version == after + 1);
    REQUIRE(frame->events == events_of(after + 1));
  }
}

}  // namespace
}  // namespace berth::store
