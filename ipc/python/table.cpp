#include <pthread.h>

#include "bindings.hpp"
#include "internals.hpp"
#include "wire/decode.hpp"

namespace berth::python {
namespace {

using namespace py::literals;
using TableSelf = const Held<Table>&;

// ---- Batches. They belong to the thread, so that nothing Python does to an object can end one
// elsewhere, or out of turn.

class Batches {
 public:
  Batches() = default;
  Batches(const Batches&) = delete;
  Batches& operator=(const Batches&) = delete;
  ~Batches() {
    while (!open_.empty()) open_.pop_back();
  }

  static Batches& of_this_thread() {
    thread_local Batches batches;
    return batches;
  }

  std::uint64_t begin(const Table& table) {
    static std::atomic<std::uint64_t> tickets = 0;
    open_.push_back(std::make_unique<Open>(table, ++tickets));
    return open_.back()->ticket;
  }

  Version end(std::uint64_t ticket, bool commits) {
    const auto is_it = [&](const auto& each) { return each->ticket == ticket; };
    if (std::ranges::none_of(open_, is_it)) {
      throw Error(ErrorCode::invalid_argument, "the batch is not open in this thread");
    }
    const bool is_in_turn = is_it(open_.back());
    while (!is_it(open_.back())) open_.pop_back();
    const std::unique_ptr<Open> ending = std::move(open_.back());
    open_.pop_back();
    if (!is_in_turn)
      throw Error(ErrorCode::invalid_argument, "a later batch was still open, so neither is kept");
    return commits ? ending->batch.commit() : 0;
  }

  // The child must neither add to its parent's transaction, nor undo it.
  static void disown_after_fork() {
    for (auto& each : of_this_thread().open_) {
      std::ignore = each.release();
      forbid_thread();
    }
    of_this_thread().open_.clear();
  }

 private:
  struct Open {
    Open(Table its_table, std::uint64_t its_ticket)
        : table(std::move(its_table)), ticket(its_ticket), batch(detail::Internals::of(table)) {}

    Table table;
    std::uint64_t ticket;
    table::SharedTable::OpenBatch batch;
  };

  std::vector<std::unique_ptr<Open>> open_;
};

// ---- Operations

struct SharedOperations {
  explicit SharedOperations(const Table& table) : operations(table, {.threads = 1}) {}

  std::timed_mutex mutex;
  Operations operations;
};

py::bytes apply(const Held<SharedOperations>& self, const std::string& line) {
  const Reply reply = in_turn(self->mutex, [&] { return self->operations.apply(line); });
  if (reply.error) throw Error(*reply.error);
  return reply.line;
}

py::list list_allocations(TableSelf self, const std::string& json) {
  return as_list(std::make_shared<std::vector<Allocation>>(without_gil([&] {
    wire::Reader reader;
    return self
        ->allocations(wire::decode_filter(
            {reader.read(json), {"app node rack tag since violating with_spread"}}))
        .items;
  })));
}

// ---- Waiting

Version wait_for_change(TableSelf self, Version seen, std::optional<double> timeout) {
  Version now = seen;
  WithoutGil().wait(timeout, [&](std::chrono::milliseconds time) {
    return (now = self->wait(seen, time)) != seen;
  });
  return now;
}

struct SharedFeed {
  SharedFeed(const Table& table, Version after) : feed(table, after) {}

  std::timed_mutex mutex;
  Feed feed;
};

std::optional<std::pair<Version, std::vector<std::string>>> next_update(
    const Held<SharedFeed>& self, std::optional<double> timeout) {
  std::optional<Update> update;
  WithoutGil call;
  call.wait(timeout, [&](std::chrono::milliseconds time) {
    const auto turn = call.lock(self->mutex);
    return (update = self->feed.next(time)).has_value();
  });
  if (!update) return std::nullopt;
  return std::pair(update->version, std::move(update->operations));
}

OpenOptions opening(bool read_only, std::uint32_t lock_timeout_ms) {
  return {.read_only = read_only, .lock_timeout = std::chrono::milliseconds(lock_timeout_ms)};
}

void bind_names(py::module_& module) {
  module.def("create", [](const std::string& name, std::optional<unsigned> mode,
                          const std::string& group, std::optional<std::uint64_t> max_bytes,
                          std::optional<std::uint64_t> journal_bytes,
                          std::optional<std::uint64_t> change_log_bytes) {
    const CreateOptions usual;
    const CreateOptions options{mode, group, max_bytes.value_or(usual.max_bytes),
                                journal_bytes.value_or(usual.journal_bytes),
                                change_log_bytes.value_or(usual.change_log_bytes)};
    return std::make_shared<Table>(without_gil([&] { return Table::create(name, options); }));
  });
  module.def("open", [](const std::string& name, bool read_only, std::uint32_t lock_timeout_ms) {
    return std::make_shared<Table>(
        without_gil([&] { return Table::open(name, opening(read_only, lock_timeout_ms)); }));
  });
  module.def("destroy",
             [](const std::string& name) { without_gil([&] { Table::destroy(name); }); });
  module.def("repair", [](const std::string& name) {
    return without_gil([&] { return Table::repair(name).problems; });
  });
  module.def("upgrade", [](const std::string& name) {
    return without_gil([&] { return Table::upgrade(name); });
  });
}

}  // namespace

void bind_table(py::module_& module) {
  pthread_atfork(nullptr, nullptr, Batches::disown_after_fork);
  Class<Table>(module, "Attachment")
      .def("version",
           [](TableSelf self) {
             require_free_thread();
             return self->version();
           })
      .def("wait", wait_for_change)
      .def("allocation",
           [](TableSelf self, const std::string& id) {
             auto found = without_gil([&] { return self->allocation(id); });
             return found ? std::make_shared<Allocation>(std::move(*found)) : nullptr;
           })
      .def("allocations", list_allocations)
      .def("dump",
           [](TableSelf self) {
             std::pair<Version, std::vector<std::string>> dump;
             dump.first = without_gil([&] {
               return self->dump([&](std::string_view line) { dump.second.emplace_back(line); });
             });
             return dump;
           })
      .def("begin",
           [](TableSelf self) {
             return without_gil([&] { return Batches::of_this_thread().begin(*self); });
           })
      .def("end", [](TableSelf, std::uint64_t ticket, bool commits) {
        return without_gil([&] { return Batches::of_this_thread().end(ticket, commits); });
      });
  bind_names(module);
  Class<SharedOperations>(module, "Operations")
      .def(py::init([](TableSelf table) { return std::make_shared<SharedOperations>(*table); }))
      .def("apply", apply);
  Class<SharedFeed>(module, "Feed")
      .def(py::init([](TableSelf table, Version after) {
        return without_gil([&] { return std::make_shared<SharedFeed>(*table, after); });
      }))
      .def("next", next_update);
  Class<Producer>(module, "Producer")
      .def(py::init([](TableSelf table) { return std::make_shared<Producer>(*table); }))
      .def(
          "release",
          [](const Held<Producer>& self, const std::string& id) {
            return without_gil([&] { return !self->release(id).ids.empty(); });
          },
          "id"_a, "Ends a container, and returns whether there was one.")
      .def(
          "confirm",
          [](const Held<Producer>& self, const std::string& id) {
            return without_gil([&] { return self->confirm(id); });
          },
          "id"_a,
          "Ends the lease and keeps the container. It is an error once the lease has expired.");
}

}  // namespace berth::python
