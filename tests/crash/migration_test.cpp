// Tables that release 1 wrote, migrated by processes that are killed, or that start together.

#include <berth/berth.hpp>

#include <doctest/doctest.h>

#include <csignal>

#include "rig.hpp"
#include "store/layout.hpp"
#include "support/errors.hpp"
#include "support/scratch_table.hpp"

namespace berth::test {
namespace {

using Fate = Child::Fate;

// The build unpacks it from tests/fixtures, where a file has the boot id of its day.
Image format_one(const std::string& name) {
  Image image = image_of(BERTH_UNPACKED_FIXTURES "/" + name + ".table");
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

TEST_CASE("a migration that is killed at any store leaves one whole table, and can be run again") {
  const ScratchTable scratch;
  const std::string& path = scratch.path();
  // Most of the stores are to a file that nobody sees, so the second takes only some of them.
  for (const auto& [name, stride] : {std::pair("killed-writer", 1), std::pair("remove-app", 17)}) {
    const Image image = format_one(name);
    restore(path, image);
    const std::string seen = dump_of(Table::open(path, {.read_only = true}));
    const std::string settled = settled_dump(path);
    std::array<int, store::format_version + 1> deaths_by_format{};
    for (std::uint64_t nth = 1;; nth += stride) {
      CAPTURE(nth);
      restore(path, image);
      Child migrator([&] {
        signal_at_store(nth, SIGKILL);
        Table::open(path);
      });
      const Fate fate = migrator.wait();
      if (fate == Fate::finished) break;
      REQUIRE(fate == Fate::killed);
      const Table reader = Table::open(path, {.read_only = true});
      ++deaths_by_format.at(reader.stats().format);
      REQUIRE(dump_of(reader) == seen);
      REQUIRE(settled_dump(path) == settled);
    }
    CHECK(deaths_by_format[1] > 20);
    CHECK((stride > 1 || deaths_by_format.back() > 0));
  }
}

TEST_CASE("a process that opens a table during its migration waits for that") {
  const ScratchTable scratch;
  restore(scratch.path(), format_one("killed-writer"));
  Child first([&] {
    signal_at_store(500, SIGSTOP);
    Table::open(scratch.path());
  });
  REQUIRE(first.wait() == Fate::stopped);
  const auto impatient = [&] {
    Table::open(scratch.path(), {.lock_timeout = std::chrono::milliseconds(20)});
  };
  CHECK(contains(message_of(impatient), "another process is upgrading"));
  CHECK(format_of(scratch.path()) == 1);
  Child second([&] { run(Table::open(scratch.path()), R"({"op":"node","name":"second"})"); });
  first.resume();
  CHECK(first.wait() == Fate::finished);
  CHECK(second.wait() == Fate::finished);
  CHECK(Table::open(scratch.path()).node("second"));
}

TEST_CASE("a table whose records need more room in this format is given more") {
  const ScratchTable scratch;
  Image image = format_one("killed-writer");
  const std::uint64_t smallest = 256 << 10;
  image.replace(offsetof(store::Identity, max_heap_bytes), sizeof smallest,
                reinterpret_cast<const char*>(&smallest), sizeof smallest);
  restore(scratch.path(), image);
  const Stats before = Table::open(scratch.path(), {.read_only = true}).stats();
  const Stats after = Table::open(scratch.path()).stats();
  CHECK(after.allocations == before.allocations);
  CHECK(after.max_bytes - after.journal_bytes ==
        before.max_bytes - before.journal_bytes + smallest);
}

}  // namespace
}  // namespace berth::test
