// Tables that earlier releases wrote, migrated by processes that are killed, or that start
// together.

#include <berth/berth.hpp>

#include <doctest/doctest.h>
#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "rig.hpp"
#include "store/layout.hpp"
#include "support/errors.hpp"
#include "support/scratch_table.hpp"

namespace berth::test {
namespace {

using Fate = Child::Fate;

// Each case runs once for each earlier format.
struct EarlierFormat {
  EarlierFormat() {
    SUBCASE("format 1") {
      format = 1;
    }
    SUBCASE("format 2") {
      format = 2;
    }
  }

  std::uint32_t format = 0;
  const ScratchTable scratch;
};

// The build unpacks the table from tests/fixtures, where a file has the boot id of its day.
Image interrupted(std::uint32_t format, std::string_view name) {
  Image image = image_of(fmt::format("{}/{}-{}.table", BERTH_UNPACKED_FIXTURES, name, format));
  constexpr std::size_t boot_id_bytes = sizeof store::Identity::boot_id;
  REQUIRE(image.size() > store::header_bytes);
  return image.replace(offsetof(store::Identity, boot_id), boot_id_bytes,
                       image_of("/proc/sys/kernel/random/boot_id"), 0, boot_id_bytes);
}

std::uint32_t format_of(const std::string& path) {
  return Table::open(path, {.read_only = true}).stats().format;
}

std::string settled_dump(const std::string& path) {
  const Table table = Table::open(path);
  recover(table);
  REQUIRE(problems_of(table) == "");
  return dump_of(table);
}

// Kills a migration at every `stride`th store, and at each of the last, which pass the name on.
void kill_migrations(const std::string& path, const Image& image, std::uint64_t stride) {
  restore(path, image);
  const std::uint32_t old_format = format_of(path);
  const std::string seen = dump_of(Table::open(path, {.read_only = true}));
  const std::string settled = settled_dump(path);
  std::array<int, store::format_version + 1> deaths_by_format{};
  const auto dies_at = [&](std::uint64_t nth) {
    CAPTURE(nth);
    restore(path, image);
    Child migrator([&] {
      signal_at_store(nth, SIGKILL);
      Table::open(path);
    });
    const Fate fate = migrator.wait();
    if (fate == Fate::finished) return false;
    REQUIRE(fate == Fate::killed);
    const Table reader = Table::open(path, {.read_only = true});
    ++deaths_by_format.at(reader.stats().format);
    REQUIRE(dump_of(reader) == seen);
    REQUIRE(settled_dump(path) == settled);
    return true;
  };
  constexpr std::uint64_t last_stores = 12;
  std::uint64_t nth = 1;
  REQUIRE(dies_at(nth));
  for (const std::uint64_t step : {stride, std::min(stride, last_stores)}) {
    while (dies_at(nth + step)) nth += step;
  }
  REQUIRE(nth > last_stores);
  for (nth -= last_stores; dies_at(nth);) ++nth;
  CHECK(deaths_by_format.at(old_format) > 20);
  CHECK(deaths_by_format.back() > 0);
}

TEST_CASE_FIXTURE(EarlierFormat,
                  "a migration that is killed at any store leaves one whole table, and can be run "
                  "again") {
  // Most of the stores are to a file that nobody sees, so only the smallest table takes them all.
  kill_migrations(scratch.path(), interrupted(format, "killed-writer"), format == 1 ? 1 : 127);
  kill_migrations(scratch.path(), interrupted(format, "remove-app"), format == 1 ? 17 : 211);
}

TEST_CASE_FIXTURE(EarlierFormat,
                  "a process that opens a table during its migration waits for that") {
  restore(scratch.path(), interrupted(format, "killed-writer"));
  Child first([&] {
    signal_at_store(500, SIGSTOP);
    Table::open(scratch.path());
  });
  REQUIRE(first.wait() == Fate::stopped);
  const auto impatient = [&] {
    Table::open(scratch.path(), {.lock_timeout = std::chrono::milliseconds(20)});
  };
  CHECK(contains(message_of(impatient), "another process is upgrading"));
  CHECK(format_of(scratch.path()) == format);
  Child second([&] { run(Table::open(scratch.path()), R"({"op":"node","name":"second"})"); });
  first.resume();
  CHECK(first.wait() == Fate::finished);
  CHECK(second.wait() == Fate::finished);
  CHECK(Table::open(scratch.path()).node("second"));
}

TEST_CASE_FIXTURE(EarlierFormat,
                  "a table whose records need more room in this format is given more") {
  Image image = interrupted(format, "killed-writer");
  // The table's maximum becomes what it has already taken.
  std::uint64_t heap_bytes = 0;
  image.copy(reinterpret_cast<char*>(&heap_bytes), sizeof heap_bytes,
             offsetof(store::Header, backed_heap_bytes));
  image.replace(offsetof(store::Identity, max_heap_bytes), sizeof heap_bytes,
                reinterpret_cast<const char*>(&heap_bytes), sizeof heap_bytes);
  restore(scratch.path(), image);
  const Stats before = Table::open(scratch.path(), {.read_only = true}).stats();
  const Stats after = Table::open(scratch.path()).stats();
  CHECK(after.allocations == before.allocations);
  const std::uint64_t added =
      (after.max_bytes - after.journal_bytes) - (before.max_bytes - before.journal_bytes);
  // The records of format 2 may still fit in what they had.
  CHECK((added == heap_bytes || (format == 2 && added == 0)));
}

}  // namespace
}  // namespace berth::test
