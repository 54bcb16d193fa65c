// Tables that are full, damaged, huge or old; and processes that fork or share a process id.

#include <berth/berth.hpp>

#include <doctest/doctest.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sched.h>
#include <sys/mount.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include "internals.hpp"
#include "rig.hpp"
#include "support/errors.hpp"
#include "support/scale.hpp"
#include "support/scratch_table.hpp"
#include "table/index/cells.hpp"
#include "table/index/classes.hpp"
#include "table/index/terms.hpp"

namespace berth::test {
namespace {

using namespace std::chrono_literals;
using Fate = Child::Fate;
using store::Transaction;

std::string numbered(std::string_view prefix, std::size_t number) {
  return fmt::format("{}{}", prefix, number);
}

std::vector<std::string> names(std::string_view prefix, std::size_t count) {
  std::vector<std::string> list(count);
  for (std::size_t i = 0; i < count; ++i) list[i] = numbered(prefix, i);
  return list;
}

void add_nodes(const Table& table, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) {
    Producer(table).put_node({.name = numbered("n", i),
                              .rack = numbered("/r", i / 10),
                              .labels = {{"z", numbered("z", i)}},
                              .capacity = {{"cpu", "8"}}});
  }
}

Allocation container(std::size_t number, std::size_t nodes) {
  return {.id = numbered("c", number),
          .app = "a",
          .node = numbered("n", number % nodes),
          .tags = {numbered("t", number)}};
}

// Returns how many containers it took. For a child as well.
std::size_t fill(const Table& table, std::size_t nodes) {
  std::size_t count = 0;
  const auto add = [&] {
    return code_of([&] { Producer(table).allocate(container(count, nodes)); });
  };
  while (!add()) ++count;
  const std::string before = dump_of(table);
  expect(add() == ErrorCode::no_space, "the table is out of space");
  expect(dump_of(table) == before && problems_of(table).empty(), "a refusal changes nothing");
  return count;
}

CreateOptions cramped() {
  return {.max_bytes = 1 << 20, .journal_bytes = 64 << 10, .change_log_bytes = 4096};
}

TEST_CASE("a table that cannot grow changes nothing, and can still release") {
  const ScratchTable scratch(cramped());
  const Table& table = scratch.table();
  Producer producer(table);
  add_nodes(table, 100);
  const std::size_t count = fill(table, 100);
  producer.release("c0");
  producer.allocate(container(0, 100));

  // Each removal frees memory, which the next must not have.
  const auto when_full = [&]() -> Producer& {
    exhaust_memory(table);
    REQUIRE(code_of([&] { producer.put_partition({.name = "p"}); }) == ErrorCode::no_space);
    return producer;
  };
  CHECK(when_full().release("c0").ids.size() == 1);
  const std::size_t on_node = when_full().remove_node("n1").ids.size();
  CHECK(on_node > 0);
  CHECK(when_full().remove_application("a").ids.size() == count - on_node - 1);
  CHECK(table.stats().allocations == 0);
  CHECK(problems_of(table) == "");
}

TEST_CASE("a job that fills the table part-way is undone") {
  const ScratchTable scratch(cramped());
  const Table& table = scratch.table();
  Producer producer(table);
  const store::Store& store = detail::Internals::of(table).store();
  const store::Header& header = *store.segment().memory().header;
  const auto room = [&] {
    return header.identity.max_heap_bytes - store.snapshot().get(store::arena_state).top;
  };
  add_nodes(table, 100);
  for (std::size_t i = 0; room() > 24 << 10; ++i) producer.allocate(container(i, 100));
  const std::string before = dump_of(table);
  const std::uint64_t room_before = room();

  CHECK(code_of([&] { producer.put_level({.name = "zone", .label = "z"}); }) ==
        ErrorCode::no_space);
  CHECK(room() < room_before / 2);  // so some steps had committed
  CHECK(dump_of(table) == before);
  CHECK(problems_of(table) == "");
  CHECK(producer.release("c1").ids.size() == 1);
}

TEST_CASE("a full /dev/shm is an error, never a SIGBUS") {
  if (!may_unshare(CLONE_NEWNS)) return;
  Child child([] {
    expect(::unshare(CLONE_NEWNS) == 0 &&
               ::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0 &&
               ::mount("small", "/dev/shm", "tmpfs", 0, "size=1m") == 0,
           "a small /dev/shm of its own");
    expect(code_of([] { Table::create("t"); }) == ErrorCode::no_space, "no room to create");
    const Table table = Table::create("t", {.journal_bytes = 64 << 10, .change_log_bytes = 4096});
    add_nodes(table, 10);
    const std::size_t count = fill(table, 10);
    expect(Producer(table).remove_application("a").ids.size() == count, "all can be released");
  });
  CHECK(child.wait() == Fate::finished);
}

TEST_CASE("what could be allocated can be released, however many columns it is in") {
  const ScratchTable scratch({.journal_bytes = 128 << 10});
  Producer producer(scratch.table());
  add_nodes(scratch.table(), 1);
  Allocation wide{.id = "c", .app = "a", .node = "n0", .tags = names("t", 127)};
  CHECK(code_of([&] { producer.allocate(wide); }) == ErrorCode::limit);
  wide.tags.pop_back();
  producer.put_application({.id = "a", .tags = names("a", limits::tags)});
  const auto ids = names("c", 128);
  for (const auto& id : ids) {
    wide.id = id;
    producer.allocate(wide);
  }
  REQUIRE(scratch.table().stats().columns >= 128);
  for (const auto& name : names("level", limits::levels)) {
    producer.put_level({.name = name, .label = "z"});
  }
  for (const auto& id : ids) CHECK(producer.release(id).ids.size() == 1);
}

// This journal allows 256 index entries in 8 scopes, 227 in 9, and 78 in 26.
constexpr std::uint64_t journal_for_256_entries = 256 << 10;

void put_label_scopes(Producer& producer, std::size_t count) {
  for (const auto& key : names("k", count))
    producer.put_level({.name = "label/" + key, .label = key});
}

TEST_CASE("what could be allocated can be released, however many label scopes there are") {
  const ScratchTable scratch({.journal_bytes = journal_for_256_entries});
  Producer producer(scratch.table());
  Node node{.name = "n"};
  for (const auto& key : names("k", limits::label_scopes)) node.labels.emplace(key, "v");
  producer.put_node(node);
  put_label_scopes(producer, limits::label_scopes);
  Allocation wide{.id = "c", .app = "a", .node = "n", .tags = names("t", 77)};
  CHECK(code_of([&] { producer.allocate(wide); }) == ErrorCode::limit);
  wide.tags.pop_back();
  const auto ids = names("c", 128);
  for (const auto& id : ids) {
    wide.id = id;
    producer.allocate(wide);
  }
  for (const auto& id : ids) CHECK(producer.release(id).ids.size() == 1);
  CHECK(problems_of(scratch.table()) == "");
}

TEST_CASE("a label scope is refused while a container would be too wide to leave it") {
  const ScratchTable scratch({.journal_bytes = journal_for_256_entries});
  Producer producer(scratch.table());
  producer.put_node({.name = "n"});
  producer.allocate({.id = "c", .app = "a", .node = "n", .tags = names("t", 226)});
  put_label_scopes(producer, 6);
  CHECK(code_of([&] { put_label_scopes(producer, 7); }) == ErrorCode::limit);
  producer.release("c");
  put_label_scopes(producer, 7);
  CHECK(problems_of(scratch.table()) == "");
}

TEST_CASE("a label scope is refused while a node would be too wide to leave it") {
  const ScratchTable scratch({.journal_bytes = journal_for_256_entries});
  Producer producer(scratch.table());
  Node wide{.name = "n"};
  for (const auto& key : names("k", 114)) wide.labels.emplace(key, "v");
  producer.put_node(wide);
  put_label_scopes(producer, 6);
  CHECK(code_of([&] { put_label_scopes(producer, 7); }) == ErrorCode::limit);
  producer.remove_node("n");
  put_label_scopes(producer, 7);
  CHECK(problems_of(scratch.table()) == "");
}

TEST_CASE("an application with more classes than the journal has records joins the first queue") {
  const ScratchTable scratch({.journal_bytes = 64 << 10});
  Producer producer(scratch.table());
  add_nodes(scratch.table(), 1);
  for (const auto& id : names("c", 5000))
    producer.allocate(
        {.id = id, .app = "a", .node = "n0", .tags = {id}, .resources = {{"cpu", 1}}});
  producer.put_application({.id = "a", .queue = "q"});
  const auto shares = scratch.table().shares().items;
  const auto own = std::ranges::find(shares, "root.q", &QueueShare::name);
  REQUIRE(own != shares.end());
  CHECK(own->used.at("cpu") == Quantity(5000));
  CHECK(problems_of(scratch.table()) == "");
}

TEST_CASE("an application with 200,000 allocations is removed in steps") {
  const ScratchTable scratch;
  const Table& table = scratch.table();
  Producer producer(table);
  add_nodes(table, 1000);
  constexpr std::size_t count = 200'000;
  for (std::size_t i = 0; i < count; ++i) {
    producer.allocate({.id = numbered("c", i), .app = "a", .node = numbered("n", i % 1000)});
  }
  const Version before = table.version();
  const Released released = producer.remove_application("a");
  CHECK(released.ids.size() == count);
  CHECK(released.version > before + 1);
  CHECK(table.stats().applications == 0);
  CHECK(problems_of(table) == "");
}

TEST_CASE("a million placements with ever-new tags and applications take constant memory") {
  const ScratchTable scratch;
  const Table& table = scratch.table();
  add_nodes(table, 20);
  Producer producer(table);
  Scheduler scheduler(table, {.threads = 1});
  const auto cycle = [&](std::size_t first, std::size_t end) {
    for (std::size_t i = first; i < end; ++i) {
      const auto request = scheduler.prepare({.app = numbered("a", i), .tags = {numbered("t", i)}});
      producer.release(scheduler.place(request).allocations.at(0).id);
    }
    return table.stats();
  };
  const Stats warm = cycle(0, 1000);
  const Stats worn = cycle(1000, scaled(1'000'000));
  CHECK(worn.placements == scaled(1'000'000));
  CHECK(worn.used_bytes == warm.used_bytes);
  CHECK(worn.reserved_bytes == warm.reserved_bytes);
}

TEST_CASE("damage to derived state is found by check and mended by repair") {
  const ScratchTable scratch;
  const Table& old = scratch.table();
  add_nodes(old, 20);
  for (std::size_t i = 30; i > 0; --i) Producer(old).allocate(container(i, 20));
  for (const auto& id : names("broad", 130)) {
    Producer(old).allocate(
        {.id = id, .app = "b", .node = "n2", .tags = {"broad"}, .labels = {{"k", "v"}}});
  }
  run(old, R"(
{"op":"level","name":"zone","label":"z"}
{"op":"place","app":"g","node":"n0","guard":true,"expression":"notin,zone,all/x","lease_ms":900000}
{"op":"ask","app":"a","requests":[{"name":"n1","count":1},{"name":"*","count":2}]}
{"op":"queues","config":"<allocations/>","created":["root.a"]})");
  const std::string before = dump_of(old);
  const Version version = old.version();
  const auto recent = old.allocations({.since = version - 140}).items;
  REQUIRE(Table::repair(scratch.path()).problems.empty());

  detail::Internals::of(old).write([](Transaction& transaction) {
    const auto term =
        table::term_index().find(transaction, term_key(table::TermKind::tag, "broad"));
    const auto column = transaction.get(term).column;
    REQUIRE(column);
    const auto replica = table::allocation_index().find(transaction, std::string("broad7"));
    const auto [of, place] = transaction.get(replica).membership;
    const table::ClassLinks links(of, transaction.get(of));
    const auto node = table::node_index().find(transaction, std::string("n1"));
    const auto cpu = table::resource_index().find(transaction, std::string("cpu"));
    const auto cells = column[table::node_scope];
    SUBCASE("a count") {
      table::add_count(transaction, cells, table::node_scope, 5, 1);
    }
    SUBCASE("a wild reference") {
      transaction.set(cells, {.block = {~0U}, .size = 1, .order = 3});
    }
    SUBCASE("every column") {
      transaction.set(table::root[&table::Root::columns], {});
    }
    SUBCASE("every term") {
      transaction.set(table::root[&table::Root::terms], {});
    }
    SUBCASE("a term's members") {
      transaction.add(term[&table::TermRecord::members], 1);
    }
    SUBCASE("a term's classes") {
      transaction.set(term[&table::TermRecord::classes][&store::Bag<table::Posting>::end], {});
    }
    SUBCASE("a signature") {
      transaction.set(transaction.get(links.terms).posting[&table::Posting::signature], 0);
    }
    SUBCASE("a class's link") {
      transaction.set(links.terms[&table::TermLink::term], term);
    }
    SUBCASE("a member's slot") {
      transaction.add(place[&table::Member::slot], 1);
    }
    SUBCASE("the shelves") {
      transaction.set(table::root[&table::Root::term_shelves], {});
    }
    SUBCASE("a node's version") {
      transaction.add(node[&table::NodeRecord::seated_version], 1 << 20);
    }
    SUBCASE("a node's version of its last release") {
      transaction.add(node[&table::NodeRecord::release_version], 1 << 20);
    }
    SUBCASE("a resource") {
      set_element(transaction, cpu[&table::ResourceRecord::free], 0, 1);
    }
    SUBCASE("a capacity") {
      set_element(transaction, cpu[&table::ResourceRecord::narrow_capacity], 0, 1);
    }
    SUBCASE("the count of devices") {
      transaction.add(table::root[&table::Root::device_sets], 1);
    }
    SUBCASE("a list") {
      transaction.set(node[&table::NodeRecord::first_allocation], {});
    }
    SUBCASE("the slots") {
      transaction.set(table::root[&table::Root::slots], {});
    }
  });
  CHECK(problems_of(old) != "");
  CHECK(!Table::repair(scratch.path()).problems.empty());

  const Table mended = Table::open(scratch.path());
  CHECK(problems_of(mended) == "");
  CHECK(dump_of(mended) == before);
  CHECK(mended.version() == version);
  CHECK(mended.allocations({.since = version - 140}).items == recent);
  CHECK(contains(message_of([&] { recover(old); }), "open it again"));
  CHECK(code_of([&] { std::ignore = old.nodes(); }) == ErrorCode::bad_table);
  Feed feed(mended, version);
  Producer(mended).release("c1");
  CHECK(feed.next().value().version == version + 1);
}

TEST_CASE("repair leaves alone a table whose records are damaged") {
  const ScratchTable scratch;
  add_nodes(scratch.table(), 3);
  detail::Internals::of(scratch.table()).write([](Transaction& transaction) {
    const auto node = table::node_index().find(transaction, std::string("n1"));
    transaction.set(node[&table::NodeRecord::details][&store::Blob::size], 2);
  });
  CHECK(contains(message_of([&] { Table::repair(scratch.path()); }), "apply a dump"));
  CHECK(scratch.table().node("n0"));
}

TEST_CASE("text that is not UTF-8 is never stored, since a dump could not carry it") {
  const ScratchTable scratch;
  Producer producer(scratch.table());
  for (const std::string bad :
       {"\xff", "caf\xe9", "\xc0\x80", "\xed\xa0\x80", "\xf4\x90\x80\x80"}) {
    CHECK(code_of([&] { producer.put_node({.name = bad}); }) == ErrorCode::invalid_argument);
    CHECK(code_of([&] { producer.put_application({.id = "a", .tags = {bad}}); }));
    CHECK(code_of([&] { producer.put_constraint({.expression = "k=" + bad}); }));
  }
  CHECK(producer.put_node({.name = "é한\xf0\x9f\x9a\xa2"}) == 1);
}

// Takes the writer lock, writes, and stops.
void stop_in_a_transaction(const Table& table, const std::string& node) {
  table.batch([&] {
    Producer(table).put_node({.name = node});
    ::kill(::getpid(), SIGSTOP);
  });
}

TEST_CASE("another program's lock on the whole file times a new writer out, and slows no other") {
  const ScratchTable scratch({.journal_bytes = 64 << 10});
  add_nodes(scratch.table(), 1);
  const Table late = Table::open(scratch.path(), {.lock_timeout = 50ms});
  {
    const auto backup = store::Descriptor::open(scratch.path(), O_RDONLY, "the table");
    struct flock all_it_can{};
    all_it_can.l_type = F_RDLCK;
    all_it_can.l_start =
        detail::Internals::of(late).store().segment().memory().header->next_token + 1;
    REQUIRE(::fcntl(backup.number(), F_OFD_SETLK, &all_it_can) == 0);
    CHECK(contains(message_of([&] { recover(late); }), "another program"));
    add_nodes(scratch.table(), 200);
    CHECK(scratch.table().stats().journal_written_bytes > 64 << 10);
  }
  CHECK(!code_of([&] { recover(late); }));
}

TEST_CASE("a forked child does not keep its dead parent's lock alive") {
  const ScratchTable scratch;
  std::array<int, 2> lifeline{};
  REQUIRE(::pipe(lifeline.data()) == 0);
  Child parent([&] {
    recover(scratch.table());
    if (::fork() == 0) {
      char byte = 0;
      ::close(lifeline[1]);
      ::_exit(static_cast<int>(::read(lifeline[0], &byte, 1)));
    }
    stop_in_a_transaction(scratch.table(), "lost");
  });
  REQUIRE(parent.wait() == Fate::stopped);
  parent.signal(SIGKILL);
  CHECK(Producer(scratch.table()).put_node({.name = "kept"}) == 1);
  for (const int end : lifeline) ::close(end);
}

TEST_CASE("two writers with one process id, in different namespaces, exclude each other") {
  if (!may_unshare(CLONE_NEWPID)) return;
  const ScratchTable scratch;
  const auto as_process_one = [&](const std::function<void(const Table&)>& work) {
    return [&scratch, work] {
      expect(::unshare(CLONE_NEWPID) == 0, "a namespace");
      Child first([&] { work(Table::open(scratch.path(), {.lock_timeout = 200ms})); });
      expect(first.wait() == Fate::finished, "process 1 finishes");
    };
  };
  Child holder(as_process_one([](const Table& table) {
    table.batch([&] {
      Producer(table).put_node({.name = "lost"});
      ::pause();
    });
  }));
  while (scratch.table().stats().lock_holder != 1) std::this_thread::sleep_for(1ms);
  Child rival(as_process_one([](const Table& table) {
    expect(contains(message_of([&] { recover(table); }), "process 1 has held"), "a timeout");
  }));
  CHECK(rival.wait() == Fate::finished);

  holder.signal(SIGKILL);
  while (scratch.table().stats().lock_holder) std::this_thread::sleep_for(1ms);
  CHECK(Child(as_process_one(recover)).wait() == Fate::finished);
  CHECK(scratch.table().stats().recoveries == 1);
  CHECK(!scratch.table().node("lost"));
}

}  // namespace
}  // namespace berth::test
