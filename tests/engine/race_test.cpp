// Real processes place at once. What they were told is then judged by plain counting.

#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <deque>
#include <fstream>
#include <functional>
#include <memory>
#include <random>
#include <thread>
#include <utility>

#include "commit.hpp"
#include "site.hpp"
#include "support/errors.hpp"

namespace berth::test::race_test {
namespace {

using namespace std::chrono_literals;

// One that a parent shares with the children that it forks.
template <class T>
std::shared_ptr<T> make_inherited() {
  void* memory =
      mmap(nullptr, sizeof(T), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  REQUIRE(memory != MAP_FAILED);
  return {new (memory) T, [](T* object) { munmap(object, sizeof(T)); }};
}

using Racer = std::function<void(int number, const Table& table, Scheduler& scheduler)>;

// Starts the racers together, each in a process with its own attachment. Returns how they ended.
std::vector<int> race(const Site& site, int count, const Racer& racer) {
  const auto ready = make_inherited<std::atomic<int>>();
  const auto run_child = [&](int number) noexcept {
    const Table table = Table::open(site.scratch.path(), {.lock_timeout = 60s});
    Scheduler scheduler(table, {.threads = 1, .seed = number});
    for (++*ready; *ready < count;) std::this_thread::yield();
    racer(number, table, scheduler);
    _exit(0);
  };
  std::vector<pid_t> children(count);
  for (int number = 0; number < count; ++number) {
    children[number] = fork();
    if (children[number] == 0) run_child(number);
    REQUIRE(children[number] > 0);
  }
  std::vector<int> statuses(count);
  for (int number = 0; number < count; ++number) waitpid(children[number], &statuses[number], 0);
  return statuses;
}

bool is_asleep(pid_t process) {
  std::string status;
  std::getline(std::ifstream(fmt::format("/proc/{}/stat", process)), status);
  return status.find(") S ") != std::string::npos;
}

using Duellist = std::function<Outcome(int number, Scheduler& scheduler)>;

// A third process holds the writer lock while the two choose, so that they choose from one state.
// Returns whether one of them then found that the other had got there first.
bool collide(const Site& site, const Duellist& duellist) {
  struct Ring {
    std::atomic<bool> locked;
    std::atomic<int> started;
    std::atomic<std::uint32_t> conflicts;
  };
  const auto ring = make_inherited<Ring>();
  const auto hold_lock = [&] {
    ring->locked = true;
    while (ring->started < 2) std::this_thread::yield();
    std::this_thread::sleep_for(5ms);
  };
  const auto statuses = race(site, 3, [&](int number, const Table& table, Scheduler& own) {
    if (number == 2) {
      table.batch(hold_lock);
      return;
    }
    while (!ring->locked) std::this_thread::yield();
    ++ring->started;
    ring->conflicts += duellist(number, own).conflicts;
  });
  REQUIRE(statuses == std::vector{0, 0, 0});
  return ring->conflicts > 0;
}

// Races two until they have collided often, each time on the table without its allocations.
void duel(Site& site, const Duellist& duellist, const std::function<void()>& judge) {
  constexpr int wanted = 20;
  int collisions = 0;
  for (int round = 0; round < 50 * wanted && collisions < wanted; ++round) {
    collisions += collide(site, duellist) ? 1 : 0;
    judge();
    site.producer.remove_application("app");
  }
  CHECK(collisions == wanted);
}

TEST_CASE_FIXTURE(Site, "of two processes that want one rack through different nodes, one wins") {
  add_rack("/r", {"a", "b"});
  const auto take_own_node = [](int number, Scheduler& own) {
    return own.place(
        {{.request = own.prepare(ask("db", "notin,rack,db")), .node = number ? "a" : "b"}});
  };
  duel(*this, take_own_node, [&] { CHECK(table.stats().allocations == 1); });
}

TEST_CASE_FIXTURE(Site, "of two gangs that arrive together, one has all four slots") {
  add_rack("/r", {"a", "b", "c", "d"}, {{"slot", 1}});
  const auto take_four = [](int number, Scheduler& own) {
    return own.place(own.prepare(ask(std::to_string(number), "", {{"slot", 1}})), 4);
  };
  duel(*this, take_four, [&] {
    CHECK(table.stats().allocations == 4);
    CHECK(ids({.tag = "0"}).empty() != ids({.tag = "1"}).empty());
  });
}

TEST_CASE_FIXTURE(Site,
                  "of two processes that want the last of a quota on different nodes, one wins") {
  add_rack("/r", {"a", "b"}, {{"cpu", 8}});
  producer.put_quota({.name = "cap", .app = "app", .resources = {{"cpu", 3}}});
  const auto take_two = [](int number, Scheduler& own) {
    return own.place(
        {{.request = own.prepare(ask("x", "", {{"cpu", 2}})), .node = number ? "a" : "b"}});
  };
  duel(*this, take_two, [&] { CHECK(table.stats().allocations == 1); });
}

// Each node is full of one container, which is put there again for the next round.
struct Occupied : Site {
  Occupied() {
    add_rack("/r", {"a", "b"}, {{"cpu", 1}});
    occupy();
  }

  void occupy() {
    for (const char* node : {"a", "b"}) {
      producer.allocate(
          {.id = node, .app = "low", .node = node, .tags = {"db"}, .resources = {{"cpu", 1}}});
    }
  }

  static Outcome preempt_on(const char* node, Scheduler& own) {
    Request request = ask("urgent", "", {{"cpu", 1}});
    request.precedence = 1;
    return own.place({{.request = own.prepare(request), .node = node}}, {.preempt = true});
  }

  void expect_one_preemption() {
    CHECK(table.allocations({.app = "app"}).items.size() == 1);
    CHECK(table.allocations({.app = "low"}).items.size() == 1);
    occupy();
  }
};

TEST_CASE_FIXTURE(Occupied, "two processes never take the room of one victim") {
  duel(
      *this, [](int, Scheduler& own) { return preempt_on("a", own); },
      [&] { expect_one_preemption(); });
}

TEST_CASE_FIXTURE(Occupied, "two processes never both use a strict budget's last slack") {
  producer.put_budget({.name = "quorum", .target = "db", .min_running = 1, .strict = true});
  duel(
      *this, [](int number, Scheduler& own) { return preempt_on(number ? "a" : "b", own); },
      [&] { expect_one_preemption(); });
}

TEST_CASE_FIXTURE(Occupied, "nobody is evicted once another process has made room") {
  const auto evict_or_release = [&](int number, Scheduler& own) {
    if (number == 0) return preempt_on("", own);
    // It finds room on its own node only by releasing what is there, and then needs none.
    return own.place({{.request = own.prepare(ask("none")), .node = "b"}}, {.evict = {"b"}});
  };
  producer.release("b");
  producer.allocate(
      {.id = "b", .app = "high", .node = "b", .resources = {{"cpu", 1}}, .precedence = 5});
  const Allocation high = *table.allocation("b");
  duel(*this, evict_or_release, [&] {
    const bool was_evicted = !table.allocation("a");
    const auto urgent = table.allocations({.tag = "urgent"}).items.at(0);
    CHECK(urgent.node == (was_evicted ? "a" : "b"));
    // An eviction is right only if it came first.
    if (was_evicted)
      CHECK(table.allocations({.tag = "urgent", .since = table.version() - 1}).items.empty());
    producer.allocate(
        {.id = "a", .app = "low", .node = "a", .tags = {"db"}, .resources = {{"cpu", 1}}});
    producer.allocate(high);
  });
}

TEST_CASE_FIXTURE(Site, "two processes that rebalance at once never put two on one node") {
  add_rack("/r", {"a", "b", "c", "d"});
  const auto crowd = [&] {
    for (const char* id : {"w0", "w1", "w2", "w3"}) {
      producer.allocate(
          {.id = id, .app = "web", .node = "a", .tags = {"web"}, .expression = "notin,node,web"});
    }
  };
  crowd();
  const auto mend = [](int number, Scheduler& own) {
    const RebalanceOptions options{.max_moves = number == 0 ? 1 : 3};
    const Moves foretold = own.rebalance({.max_moves = options.max_moves, .dry_run = true});
    return Outcome{.conflicts = own.rebalance(options).moves != foretold.moves ? 1U : 0U};
  };
  duel(*this, mend, [&] {
    for (const NodeState& node : table.nodes().items) CHECK(node.allocations == 1);
    producer.remove_application("web");
    crowd();
  });
}

TEST_CASE_FIXTURE(Site, "two processes that bootstrap one group end in one rack") {
  add_rack("/r1", {"a"});
  add_rack("/r2", {"b"});
  const auto start_in_own_rack = [](int number, Scheduler& own) {
    Request cache = ask("cache", "in,rack,cache");
    cache.bootstrap = true;
    cache.prefer = {{number == 0 ? "host=a" : "host=b"}};
    return own.place(own.prepare(cache), 1 + number);
  };
  duel(*this, start_in_own_rack, [&] {
    CHECK(table.stats().allocations == 3);
    CHECK(ids({.rack = "/r1"}).empty() != ids({.rack = "/r2"}).empty());
  });
}

TEST_CASE_FIXTURE(Site, "a gang is not committed within a zone that a node has since left") {
  producer.put_level({.name = "zone", .label = "zone"});
  const auto put_in = [](Producer& writer, const char* node, const char* zone) {
    writer.put_node({.name = node, .labels = {{"zone", zone}}});
  };
  put_in(producer, "a", "east");
  const auto locked = make_inherited<std::atomic<bool>>();
  const auto conflicts = make_inherited<std::atomic<std::uint32_t>>();
  const auto split_or_place = [&](int number, const Table& shared, Scheduler& own) {
    if (number == 0) {
      Producer writer(shared);
      shared.batch([&] {
        put_in(writer, "b", "west");
        *locked = true;
        std::this_thread::sleep_for(20ms);
      });
      return;
    }
    const auto request = own.prepare(ask("w", "notin,node,w"));
    while (!*locked) std::this_thread::yield();
    *conflicts += own.place(request, 2, {.within = "zone"}).conflicts;
  };
  for (int round = 0; round < 100 && *conflicts == 0; ++round) {
    put_in(producer, "b", "east");
    *locked = false;
    REQUIRE(race(*this, 2, split_or_place) == std::vector{0, 0});
    REQUIRE(ids().empty());
  }
  CHECK(*conflicts == 1);
}

TEST_CASE_FIXTURE(Site, "a rule is not stored if its scope is freed while it waits for the lock") {
  producer.put_node({.name = "a", .labels = {{"row", "1"}}});
  const std::string rule = "notin,label/row,db";
  const Allocation container{.id = "1", .app = "app", .node = "a", .expression = rule};
  const std::vector<std::function<void(Producer, Scheduler&)>> writes = {
      [&](Producer writer, Scheduler&) { writer.allocate(container); },
      [&](Producer writer, Scheduler&) { writer.sync("a", {container}); },
      [&](Producer writer, Scheduler&) { writer.put_constraint({.expression = rule}); },
      [&](Producer writer, Scheduler&) {
        writer.ask("app", {{.name = "*", .count = 1, .expression = rule}});
      },
      [&](Producer writer, Scheduler&) {
        writer.submit({.name = "j", .members = {{ask("w", rule)}}});
      },
      [&](const Producer&, Scheduler& own) { own.place(own.prepare(ask("w", rule))); }};
  for (const auto& write : writes) {
    producer.put_level({.name = "label/row", .label = "row"});
    const auto locked = make_inherited<std::atomic<bool>>();
    const auto sleeper = make_inherited<std::atomic<pid_t>>();
    const auto refused = make_inherited<std::atomic<bool>>();
    const auto free_or_write = [&](int number, const Table& shared, Scheduler& own) {
      if (number == 0) {
        shared.batch([&] {
          Producer(shared).remove_level("label/row");
          *locked = true;
          // The other has parsed its rule by the time that it sleeps on the lock.
          while (*sleeper == 0 || !is_asleep(*sleeper)) std::this_thread::yield();
        });
        return;
      }
      while (!*locked) std::this_thread::yield();
      *sleeper = getpid();
      *refused = code_of([&] { write(Producer(shared), own); }) == ErrorCode::not_found;
    };
    REQUIRE(race(*this, 2, free_or_write) == std::vector{0, 0});
    REQUIRE(*refused);
  }
}

TEST_CASE_FIXTURE(Site, "a query beside a writer that never pauses counts one state of the table") {
  constexpr int pairs = 600;  // enough for paged columns, which kernels read in place
  const auto node = [](int pair, int side) { return fmt::format("n{}", pair + (side * pairs)); };
  for (int i = 0; i < 2 * pairs; ++i) {
    producer.put_node({.name = node(i, 0), .capacity = {{"cpu", 2}}});
  }
  const auto occupy = [&](Producer& writer, int pair, int side) {
    const std::string id = std::to_string(pair);
    writer.release(id);
    writer.allocate({.id = id,
                     .app = pair % 8 == 0 ? "own" : "other",
                     .node = node(pair, side),
                     .tags = {"x"},
                     .resources = {{"cpu", 1}}});
  };
  for (int pair = 0; pair < pairs; ++pair) occupy(producer, pair, 0);

  const auto done = make_inherited<std::atomic<bool>>();
  const auto write_or_read = [&](int number, const Table& shared, Scheduler& own) {
    Producer writer(shared);
    for (int turn = 0; number == 0 && !*done; ++turn) {
      shared.batch([&] { occupy(writer, turn % pairs, (1 + (turn / pairs)) % 2); });
    }
    if (number == 0) return;
    const std::array counts = {
        std::pair(own.prepare({.expression = "notin,node,all/x"}), pairs),
        std::pair(own.prepare({.app = "own", .expression = "in,node,not-self/x"}), pairs * 7 / 8),
        std::pair(own.prepare({.resources = {{"cpu", 2}}}), pairs)};
    NodeSet nodes;
    bool right = true;
    for (const Version last = shared.version() + 20'000; right && nodes.version() < last;) {
      for (const auto& [request, count] : counts) {
        own.query(request, nodes);
        right = right && std::cmp_equal(nodes.size(), count);
      }
    }
    *done = true;
    if (!right) _exit(1);
  };
  CHECK(race(*this, 2, write_or_read) == std::vector{0, 0});
}

TEST_CASE_FIXTURE(Site, "the lease of a killed scheduler ends, and its retry adds nothing") {
  add_rack("/r", {"a"}, {{"cpu", 1}});
  const Request whole = ask("w", "", {{"cpu", 1}});
  const auto reserve = [&](Scheduler& own, std::chrono::milliseconds lease) {
    return own.place({{.request = own.prepare(whole), .ids = {"job"}}}, {.lease = lease});
  };
  const auto reserve_and_die = [&](std::chrono::milliseconds lease) {
    const auto statuses = race(*this, 1, [&](int, const Table&, Scheduler& own) {
      if (reserve(own, lease).placed()) raise(SIGKILL);
    });
    REQUIRE(WTERMSIG(statuses[0]) == SIGKILL);
  };
  const Version empty = table.version();
  reserve_and_die(20ms);
  table.wait(empty + 1, 1h);
  CHECK(passing(whole) == "a");

  reserve_and_die(1h);
  const Version before = table.version();
  CHECK(nodes_of(reserve(scheduler, 1h)) == "a");
  CHECK(table.version() == before);
  CHECK(passing(whole).empty());
}

constexpr int racers = 8;
constexpr int placements_each = 12'500;
constexpr int node_count = 24;
constexpr int rack_nodes = 3;
constexpr int zone_nodes = 12;
constexpr int node_cpu = 4;

enum Role : std::uint8_t { web, db, cache, client, batch, even };
constexpr int role_count = 6;
constexpr std::array<int, role_count> cpu_of = {1, 2, 1, 1, 3, 0};

std::array<Request, role_count> role_requests() {
  std::array requests = {Site::ask("web", "at-most,node,web,1"),
                         Site::ask("db", "notin,rack,db:notin,node,batch"),
                         Site::ask("cache", "at-most,zone,cache,3"),
                         Site::ask("client", "in,rack,db"),
                         Site::ask("batch"),
                         Site::ask("even")};
  for (int role = 0; role < role_count; ++role) requests[role].resources = {{"cpu", cpu_of[role]}};
  requests[web].strategy = Strategy::pack;
  requests[db].guard = true;
  requests[even].spread = {{.scope = "zone", .tag = "even"}};
  return requests;
}

// A container came or went. No member has a default, so that a log's memory is left untouched.
struct Event {
  Version version;
  std::uint32_t order;
  Role role;
  int node;
  int change;
};

struct Log {
  std::atomic<std::uint32_t> size = 0;
  std::atomic<std::uint64_t> narrow_tests = 0;
  std::atomic<std::uint64_t> full_tests = 0;
  std::array<Event, 2 * racers*(placements_each + 1)> events;

  void add(Version version, Role role, const Allocation& allocation, int change) {
    const std::uint32_t order = size++;
    events.at(order) = {version, order, role, std::stoi(allocation.node), change};
  }
};

void place_and_release(int number, const Table& table, Scheduler& scheduler, Log& log) {
  Producer producer(table);
  std::vector<PreparedRequest> requests;
  for (const Request& request : role_requests()) requests.push_back(scheduler.prepare(request));
  std::mt19937 random(number);
  std::deque<std::pair<Role, Allocation>> held;
  for (int placed = 0; placed < placements_each;) {
    const auto role = static_cast<Role>(random() % role_count);
    const std::size_t count = role != even && random() % 8 == 0 ? 2 : 1;
    const Outcome outcome = scheduler.place(requests[role], count);
    for (const Allocation& allocation : outcome.allocations) {
      log.add(outcome.version, role, allocation, 1);
      held.emplace_back(role, allocation);
      ++placed;
    }
    for (; held.size() > 6; held.pop_front()) {
      const auto& [its_role, allocation] = held.front();
      log.add(producer.release(allocation.id).version, its_role, allocation, -1);
    }
  }
}

// Replays the log.
class Referee {
 public:
  [[nodiscard]] bool allows(Role role, int node) const {
    int cpu = cpu_of[role];
    for (int each = 0; each < role_count; ++each) cpu += counts_[node][each] * cpu_of[each];
    if (cpu > node_cpu) return false;
    switch (role) {
      case web:
        return counts_[node][web] == 0;
      case db:
        return around(node, rack_nodes, db) == 0 && counts_[node][batch] == 0;
      case cache:
        return around(node, zone_nodes, cache) < 3;
      case client:
        return around(node, rack_nodes, db) > 0;
      case batch:
        return counts_[node][db] == 0;
      default:
        return around(node, zone_nodes, even) <=
               around((node + zone_nodes) % node_count, zone_nodes, even);
    }
  }

  void apply(const Event& event) { counts_[event.node][event.role] += event.change; }

 private:
  // A domain is `size` consecutive nodes.
  [[nodiscard]] int around(int node, int size, Role role) const {
    int count = 0;
    for (int i = 0; i < size; ++i) count += counts_[(node / size * size) + i][role];
    return count;
  }

  std::array<std::array<int, role_count>, node_count> counts_{};
};

TEST_CASE_FIXTURE(Site, "eight processes make 100,000 placements and break no rule") {
  producer.put_level({.name = "zone", .label = "zone"});
  for (int node = 0; node < node_count; ++node) {
    producer.put_node({.name = std::to_string(node),
                       .rack = fmt::format("/r{}", node / rack_nodes),
                       .labels = {{"zone", std::to_string(node / zone_nodes)}},
                       .capacity = {{"cpu", node_cpu}}});
  }
  // Each role's term gets a page to itself, or a write to one would seem a write to all.
  for (int i = 0; i < 16 * role_count; ++i) {
    const std::string tag = i % 16 == 0 ? role_requests()[i / 16].tags[0] : fmt::format("t{}", i);
    producer.allocate({.id = tag, .app = "idle", .node = "0", .tags = {tag}});
  }
  const auto log = make_inherited<Log>();
  REQUIRE(race(*this, racers, [&](int number, const Table& own_table, Scheduler& own) {
            engine::narrow_rechecks = engine::full_rechecks = 0;
            place_and_release(number, own_table, own, *log);
            log->narrow_tests += engine::narrow_rechecks;
            log->full_tests += engine::full_rechecks;
          }) == std::vector<int>(racers));

  const std::span events(log->events.data(), log->size);
  std::sort(events.begin(), events.end(), [](const Event& left, const Event& right) {
    return left.version != right.version ? left.version < right.version : left.order < right.order;
  });
  Referee referee;
  std::uint64_t placed = 0;
  for (const Event& event : events) {
    if (event.change > 0 && !referee.allows(event.role, event.node)) {
      FAIL("role ", event.role, " on node ", event.node, " at version ", event.version);
    }
    placed += event.change > 0 ? 1 : 0;
    referee.apply(event);
  }
  CHECK(placed >= 100'000);
  CHECK(table.stats().placements == placed);
  CHECK(table.allocations({.app = "app"}).items.size() == placed - (events.size() - placed));
  CHECK(table.stats().conflicts > 0);
  CHECK(log->narrow_tests > 0);
  CHECK(log->full_tests > 0);
  CHECK(table.check().problems.empty());
}

}  // namespace
}  // namespace berth::test::race_test
