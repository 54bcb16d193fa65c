#include <berth/berth.h>

#include <doctest/doctest.h>
#include <unistd.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "support/errors.hpp"

namespace {

using berth::test::contains;

int code(berth_error* error) {
  const int number = berth_error_code(error);
  berth_error_free(error);
  return number;
}

// Three nodes in two racks.
struct Attached {
  Attached() {
    REQUIRE(code(berth_table_create(name.c_str(), &table)) == 0);
    REQUIRE(code(berth_client_new(table, &client)) == 0);
    for (const char* node :
         {R"({"op":"node","name":"a","rack":"/1"})", R"({"op":"node","name":"b","rack":"/1"})",
          R"({"op":"node","name":"c","rack":"/2"})"}) {
      REQUIRE(code(berth_apply(client, node, &reply)) == 0);
    }
    const char* json = R"({"app":"x","tags":["db"],"expression":"notin,rack,db"})";
    REQUIRE(code(berth_prepare(client, json, &request)) == 0);
  }

  ~Attached() {
    berth_request_free(request);
    berth_client_free(client);
    berth_table_free(table);
    code(berth_table_destroy(name.c_str()));
  }

  [[nodiscard]] std::set<std::string> passing() const {
    std::size_t count = 0;
    std::size_t named = 0;
    const char* const* names = nullptr;
    REQUIRE(code(berth_query(client, request, &count)) == 0);
    REQUIRE(code(berth_query_nodes(client, SIZE_MAX, &names, &named)) == 0);
    CHECK(named == count);
    return {names, names + named};
  }

  std::string name = "berth-c-test-" + std::to_string(::getpid());
  berth_table* table = nullptr;
  berth_client* client = nullptr;
  berth_request* request = nullptr;
  const char* reply = nullptr;
  const berth_placement* placement = nullptr;
};

}  // namespace

TEST_CASE_FIXTURE(Attached, "a prepared request sees a placement and its release") {
  REQUIRE(code(berth_place(client, request, 1, nullptr, "b", 60'000, &placement)) == 0);
  REQUIRE(placement->placed);
  CHECK(std::string(placement->nodes[0]) == "b");
  const std::string id = placement->ids[0];
  CHECK(code(berth_confirm(client, id.c_str())) == 0);
  CHECK(passing() == std::set<std::string>{"c"});
  CHECK(code(berth_release(client, id.c_str())) == 0);
  CHECK(passing() == std::set<std::string>{"a", "b", "c"});
}

TEST_CASE_FIXTURE(Attached, "a placement with ids may be repeated") {
  const std::array ids = {"one", "two"};
  for (int attempt = 0; attempt < 2; ++attempt) {
    REQUIRE(code(berth_place(client, request, 2, ids.data(), nullptr, 0, &placement)) == 0);
    REQUIRE(placement->placed);
    CHECK(std::string(placement->ids[1]) == "two");
  }
}

TEST_CASE_FIXTURE(Attached, "a gang takes its members and options from structs") {
  const std::size_t one = 1;
  berth_member member{};
  member.size = sizeof member;
  member.request = request;
  member.count = 3;
  member.min_count = &one;
  berth_place_options options{};
  options.size = sizeof options;
  options.dry_run = true;
  const auto placed = [&] {
    REQUIRE(code(berth_place_gang(client, &member, 1, &options, &placement)) == 0);
    return placement->count;
  };
  CHECK(placed() == 2);
  options.within = "rack";
  CHECK(placed() == 1);
  CHECK(passing().size() == 3);

  const char* const scope = "row";
  options.compact = &scope;
  options.compact_count = 1;
  CHECK(code(berth_place_gang(client, &member, 1, &options, &placement)) == BERTH_NOT_FOUND);
  member.size = 0;
  CHECK(code(berth_place_gang(client, &member, 1, nullptr, &placement)) == BERTH_INVALID_ARGUMENT);
}

TEST_CASE_FIXTURE(Attached, "a gang's job and limit are read, unless its options are of 0.2") {
  const berth_member member{sizeof member, request, 1, nullptr, nullptr, nullptr};
  berth_place_options options{};
  options.job = "train";
  options.limit_ms = 7000;
  const auto place_and_list = [&](std::size_t size) {
    options.size = size;
    REQUIRE(code(berth_place_gang(client, &member, 1, &options, &placement)) == 0);
    REQUIRE(placement->placed);
    REQUIRE(code(berth_apply(client, R"({"op":"list"})", &reply)) == 0);
    return std::string(reply);
  };
  CHECK(!contains(place_and_list(offsetof(berth_place_options, job)), "train"));
  CHECK(contains(place_and_list(sizeof options), R"("job":"train","limit_ms":7000})"));
}

TEST_CASE("the library says which release it is") {
  CHECK(std::string(berth_library_version()) == BERTH_VERSION);
}

TEST_CASE_FIXTURE(Attached, "a gang that does not fit is a result, with its explanation") {
  REQUIRE(code(berth_place(client, request, 3, nullptr, nullptr, 0, &placement)) == 0);
  CHECK_FALSE(placement->placed);
  CHECK_FALSE(placement->gave_up);
  CHECK(contains(placement->explanation, "2 of 3"));
}

TEST_CASE_FIXTURE(Attached, "a refused operation gives both an error and its reply") {
  berth_error* error = berth_apply(client, R"({"op":"remove_node","name":"z"})", &reply);
  CHECK(contains(berth_error_message(error), "'z'"));
  CHECK(code(error) == BERTH_NOT_FOUND);
  CHECK(contains(reply, R"("ok":false)"));
}

TEST_CASE_FIXTURE(Attached, "misuse is an error with a code") {
  berth_request* other = nullptr;
  CHECK(code(berth_prepare(client, R"({"expression":"in,node"})", &other)) == BERTH_SYNTAX);
  CHECK(code(berth_prepare(client, R"({"count":2})", &other)) == BERTH_INVALID_ARGUMENT);
  CHECK(other == nullptr);
  CHECK(code(berth_place(client, request, 1, nullptr, nullptr, 0, nullptr)) ==
        BERTH_INVALID_ARGUMENT);
  CHECK(passing().size() == 3);
  berth_table* again = nullptr;
  CHECK(code(berth_table_create(name.c_str(), &again)) == BERTH_CONFLICT);
}

TEST_CASE_FIXTURE(Attached, "a read-only table can be waited on but not written") {
  berth_table* reader = nullptr;
  berth_client* looker = nullptr;
  REQUIRE(code(berth_table_open(name.c_str(), true, &reader)) == 0);
  REQUIRE(code(berth_client_new(reader, &looker)) == 0);
  std::uint64_t version = 0;
  CHECK(code(berth_table_wait(reader, &version, 0)) == 0);
  CHECK(version == 3);
  berth_table_free(reader);
  CHECK(code(berth_release(looker, "any")) == BERTH_PERMISSION);
  berth_client_free(looker);
}

TEST_CASE_FIXTURE(Attached, "a C program gets the best nodes, and a view in columns") {
  for (
      const char* operation :
      {R"({"op":"node","name":"b","capacity":{"cpu":4,"memory":8}})",
       R"({"op":"allocate","id":"w","app":"x","node":"b","tags":["web"],"resources":{"cpu":1.5}})"}) {
    REQUIRE(code(berth_apply(client, operation, &reply)) == 0);
  }
  berth_request* scored = nullptr;
  REQUIRE(code(berth_prepare(client, R"json({"score":"free(cpu)"})json", &scored)) == 0);
  const char* const* names = nullptr;
  const float* scores = nullptr;
  std::size_t count = 0;
  REQUIRE(code(berth_top(client, scored, 2, &names, &scores, &count)) == 0);
  CHECK(count == 2);
  CHECK(std::string(names[0]) == "b");
  CHECK(scores[0] == 2.5);

  const berth_count web = {"rack", "all/web"};
  const berth_columns* view = nullptr;
  CHECK(code(berth_view(client, scored, nullptr, 1, &view)) == BERTH_INVALID_ARGUMENT);
  REQUIRE(code(berth_view(client, scored, &web, 1, &view)) == 0);
  berth_request_free(scored);
  REQUIRE(view->rows == 3);
  REQUIRE(view->resource_count == 2);
  CHECK(std::string(view->resources[1]) == "memory");
  for (std::size_t row = 0; row < view->rows; ++row) {
    const std::string node = view->nodes[row];
    CHECK(view->free[0][row] == (node == "b" ? 2.5 : 0));
    CHECK(view->capacity[1][row] == (node == "b" ? 8 : 0));
    CHECK(view->counts[0][row] == (node == "c" ? 0 : 1));
  }
}

namespace {

bool collect(void* lines, const char* operation) {
  static_cast<std::vector<std::string>*>(lines)->emplace_back(operation);
  return true;
}

TEST_CASE_FIXTURE(Attached, "a batch in C is kept whole or not at all") {
  static bool keeps = false;
  const berth_work place_two = [](void* self) {
    auto& site = *static_cast<Attached*>(self);
    for (const char* node : {"a", "c"}) {
      CHECK(code(berth_place(site.client, site.request, 1, nullptr, node, 0, &site.placement)) ==
            0);
    }
    CHECK(site.passing().empty());
    return keeps;
  };
  std::uint64_t version = 0;
  CHECK(code(berth_table_batch(table, place_two, static_cast<Attached*>(this), &version)) ==
        BERTH_INVALID_ARGUMENT);
  CHECK(passing().size() == 3);
  keeps = true;
  CHECK(code(berth_table_batch(table, place_two, static_cast<Attached*>(this), &version)) == 0);
  CHECK(version == 4);
  CHECK(passing().empty());
  CHECK(code(berth_table_batch(table, nullptr, nullptr, &version)) == BERTH_INVALID_ARGUMENT);
}

TEST_CASE_FIXTURE(Attached, "a dump and a feed in C give each change once") {
  std::vector<std::string> lines;
  std::uint64_t version = 0;
  berth_feed* feed = nullptr;
  REQUIRE(code(berth_table_dump(table, collect, &lines, &version)) == 0);
  REQUIRE(code(berth_feed_new(table, version, &feed)) == 0);
  CHECK(code(berth_apply(client, R"({"op":"node","name":"d"})", &reply)) == 0);
  const berth_receiver refuse = [](void*, const char*) { return false; };
  CHECK(code(berth_feed_next(feed, 0, refuse, nullptr, &version)) == BERTH_INVALID_ARGUMENT);
  for (int call = 0; call < 2; ++call)
    CHECK(code(berth_feed_next(feed, 0, collect, &lines, &version)) == 0);
  berth_feed_free(feed);
  REQUIRE(lines.size() == 4);
  CHECK(contains(lines[3], R"("name":"d")"));
  CHECK(version == 4);
}

TEST_CASE_FIXTURE(Attached, "options in C reach the table and the client") {
  berth_table_options options{};
  berth_table* other = nullptr;
  const std::string second = name + "-small";
  CHECK(code(berth_table_create_with(second.c_str(), &options, &other)) == BERTH_INVALID_ARGUMENT);
  options.size = sizeof options;
  options.journal_bytes = 1 << 20;
  REQUIRE(code(berth_table_create_with(second.c_str(), &options, &other)) == 0);
  berth_client_options two_threads{};
  two_threads.size = sizeof two_threads;
  two_threads.threads = 2;
  berth_client* threaded = nullptr;
  REQUIRE(code(berth_client_new_with(other, &two_threads, &threaded)) == 0);
  CHECK(code(berth_apply(threaded, R"({"op":"show","what":"stats"})", &reply)) == 0);
  CHECK(contains(reply, R"("journal_bytes":1048576)"));
  berth_client_free(threaded);
  berth_table_free(other);
  CHECK(code(berth_table_destroy(second.c_str())) == 0);

  std::size_t problems = 1;
  std::uint32_t format = 0;
  CHECK(code(berth_table_repair(name.c_str(), nullptr, &problems)) == 0);
  CHECK(code(berth_table_upgrade(name.c_str(), nullptr, &format)) == 0);
  CHECK(std::pair(problems, format) == std::pair<std::size_t, std::uint32_t>(0, 3));
  const std::array<const berth_request*, 2> requests{request, request};
  std::array<std::size_t, 2> counts{};
  CHECK(code(berth_query_many(client, requests.data(), 2, counts.data())) == 0);
  CHECK(counts == std::array<std::size_t, 2>{3, 3});
}

}  // namespace
