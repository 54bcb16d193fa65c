// How a segment is mapped.

#include <doctest/doctest.h>
#include <sys/resource.h>
#include <unistd.h>

#include <fstream>
#include <string>

#include "store/segment.hpp"
#include "support/errors.hpp"

namespace berth::store {
namespace {

struct Published {
  Published() { Segment::create(path, {.max_bytes = 16ULL << 30}).publish(); }
  Published(const Published&) = delete;
  Published& operator=(const Published&) = delete;
  ~Published() { Segment::destroy(path, false); }

  // The kernel's letters for this process's mapping of the file, or nothing if it has none.
  [[nodiscard]] std::string permissions() const {
    std::ifstream maps("/proc/self/maps");
    for (std::string line; std::getline(maps, line);) {
      if (line.ends_with(path)) return line.substr(line.find(' ') + 1, 4);
    }
    return {};
  }

  const std::string path = "/tmp/berth-segment-test-" + std::to_string(::getpid());
};

TEST_CASE_FIXTURE(Published, "a mapping is shared, has the access asked for, and goes at the end") {
  for (const Access access : {Access::read_only, Access::read_write}) {
    CHECK(permissions() == "");
    const Segment segment = Segment::open(path, access);
    CHECK(permissions() == (access == Access::read_only ? "r--s" : "rw-s"));
  }
  CHECK(permissions() == "");
}

TEST_CASE_FIXTURE(Published, "a table too large for the address space is refused with its size") {
  rlim_t pages_in_use = 0;
  std::ifstream("/proc/self/statm") >> pages_in_use;
  rlimit before{};
  REQUIRE(::getrlimit(RLIMIT_AS, &before) == 0);
  const rlimit tight{.rlim_cur = (pages_in_use * ::getpagesize()) + (1 << 30),
                     .rlim_max = before.rlim_max};
  REQUIRE(::setrlimit(RLIMIT_AS, &tight) == 0);
  const std::string message = test::message_of([&] { Segment::open(path, Access::read_only); });
  REQUIRE(::setrlimit(RLIMIT_AS, &before) == 0);
  CHECK(message.starts_with("cannot map table "));
  CHECK(message.ends_with("takes 16384 MiB of address space: Cannot allocate memory"));
}

}  // namespace
}  // namespace berth::store
