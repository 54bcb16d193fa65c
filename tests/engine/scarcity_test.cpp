// A thread with a small stack, and one whose heap fails.

#include <pthread.h>
#include <sys/mman.h>
#include <berth/compile.hpp>
#include <berth/limits.hpp>
#include <berth/operations.hpp>

#include <fmt/core.h>

#include <functional>

#include "site.hpp"
#include "support/counted_heap.hpp"

namespace berth::test {
namespace {

// Runs the work on a painted stack that is far too large, so that an overflow is a figure.
std::size_t stack_bytes_used_by(std::function<void()> work) {
  constexpr std::size_t size = 8 << 20;
  void* stack = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  REQUIRE(stack != MAP_FAILED);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstack(&attributes, stack, size);
  pthread_t thread{};
  const auto run = [](void* given) -> void* {
    (*static_cast<std::function<void()>*>(given))();
    return nullptr;
  };
  REQUIRE(pthread_create(&thread, &attributes, run, &work) == 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
  const std::size_t untouched =
      std::string_view(static_cast<char*>(stack), size).find_first_not_of('\0');
  munmap(stack, size);
  return size - untouched;
}

std::string nested(std::size_t depth, std::span<const char* const> openings, std::string text) {
  for (std::size_t level = 0; level < depth; ++level) {
    text = fmt::format(fmt::runtime(openings[level % openings.size()]), text, level);
  }
  return text;
}

// Only an optimised build has frames as small as the promise needs.
#ifdef BERTH_OPTIMISED
constexpr bool is_optimised = true;
#else
constexpr bool is_optimised = false;
#endif

TEST_CASE_FIXTURE(Site, "the deepest input fits a stack of 128 KiB, with room for the caller" *
                            doctest::skip(!is_optimised)) {
  constexpr std::size_t deepest = limits::expression_depth;
  constexpr std::array groups{"AND(in,node,t{1}:{0})", "OR(notin,rack,t{1}:{0})"};
  constexpr std::array sums{"min({1}, free(cpu) + 2 * {0})", "abs(1 - {0})"};
  const std::string expression = nested(deepest, groups, "a=b");
  const std::string score = nested(deepest - 1, sums, "free(cpu)");
  const std::string both = nested(deepest - 2, sums, "holds(" + expression + ")");
  add_rack("/r", {"a", "b"}, {{"cpu", 4}});
  for (
      const std::string& operation : {
          fmt::format(R"({{"op":"place","count":2,"expression":"{}"}})", expression),
          fmt::format(R"({{"op":"explain","node":"a","expression":"{}"}})", expression),
          fmt::format(R"({{"op":"place","prefer":[{{"expression":"{}"}}]}})", expression),
          fmt::format(R"({{"op":"constraint","expression":"{}"}})", expression),
          std::string(
              R"({"op":"ask","app":"x","requests":[{"name":"*","count":1,"expression":"in,node,no"}]})"),
          std::string(R"({"op":"schedule"})"),
          std::string(R"({"op":"rebalance","goal":"violations"})"),
          fmt::format(R"({{"op":"place","score":"{}"}})", score),
          fmt::format(R"({{"op":"explain","node":"a","score":"{}"}})", both),
      }) {
    Reply reply;
    const std::size_t used =
        stack_bytes_used_by([&] { reply = Operations(table).apply(operation); });
    CAPTURE(operation.substr(0, 60));
    CHECK_MESSAGE(reply.ok, reply.line.substr(0, 200));
    CHECK(used < (112 << 10));
  }
}

TEST_CASE_FIXTURE(Site, "a request whose compiling failed does not go on with its old plan") {
  add_rack("/r", {"a", "b"});
  const PreparedRequest request = scheduler.prepare(ask("web"));
  NodeSet nodes;
  std::size_t failures = 0;
  for (bool has_failed = true; has_failed; ++failures) {
    const std::string allowed = failures % 2 == 0 ? "a" : "b";
    producer.put_constraint({.expression = "host=" + allowed});
    failing_allocation = heap_allocations + failures + 1;
    try {
      scheduler.query(request, nodes);
      has_failed = false;
    } catch (const std::bad_alloc&) {
      has_failed = true;
    }
    failing_allocation = 0;
    scheduler.query(request, nodes);
    REQUIRE(listed(nodes.names()) == allowed);
  }
  CHECK(failures > 10);
}

TEST_CASE_FIXTURE(Site, "an operation that runs out of memory gets a reply") {
  add_rack("/r", {"a"});
  Operations operations(table);
  REQUIRE(operations.apply(R"({"op":"query"})").ok);
  failing_allocation = heap_allocations + 1;
  const Reply reply = operations.apply(R"({"op":"place"})");
  failing_allocation = 0;
  CHECK(reply.line.find("ran out of memory") != std::string::npos);
  CHECK(ids().empty());
}

TEST_CASE_FIXTURE(Site, "schedule stops when its answer is as large as one may be") {
  add_rack("/r", {"a"});
  ResourceRequest large{.count = 10'000};
  for (std::size_t i = 0; i < limits::ask_tags; ++i)
    large.tags.push_back(fmt::format("{:0250}", i));
  producer.ask("app", {large});
  for (const bool dry_run : {true, false}) {
    const std::size_t granted = scheduler.schedule({.dry_run = dry_run}).items.size();
    CAPTURE(granted);
    CHECK((granted > 1000 && granted < limits::answer_bytes / (limits::ask_tags * 250)));
  }
}

}  // namespace
}  // namespace berth::test
