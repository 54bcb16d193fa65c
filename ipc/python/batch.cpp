// Python runs a signal handler only between its own instructions. `with table.batch()` enters and
// leaves natively, so Ctrl-C cannot come between opening a batch and the block that ends it.

#include <pthread.h>

#include "bindings.hpp"
#include "internals.hpp"

namespace berth::python {
namespace {

// Open batches belong to their thread, so that nothing Python does to an object can end one from
// another thread, or out of turn.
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

  [[nodiscard]] bool has(std::uint64_t ticket) const {
    return std::ranges::any_of(open_, [&](const auto& each) { return each->ticket == ticket; });
  }

  // Undoes that batch, if it is open, and those that were opened inside it.
  void undo(std::uint64_t ticket) {
    while (has(ticket)) open_.pop_back();
  }

  std::optional<Version> end(std::uint64_t ticket, bool commits) {
    if (open_.back()->ticket != ticket) {
      undo(ticket);
      throw Error(ErrorCode::invalid_argument, "a later batch was still open, so neither is kept");
    }
    const std::unique_ptr<Open> ending = std::move(open_.back());
    open_.pop_back();
    return commits ? std::optional(ending->batch.commit()) : std::nullopt;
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

class Batch {
 public:
  Batch(const Held<Table>& table, bool dry_run) : table_(*table), dry_run_(dry_run) {}
  Batch(const Batch&) = delete;
  Batch& operator=(const Batch&) = delete;

  // Code that enters by hand, as contextlib.ExitStack does, can be interrupted before it has noted
  // that it must leave. The batch would then hold the lock, and swallow every later write.
  ~Batch() {
    if (!tickets_.empty() && is_thread_free()) Batches::of_this_thread().undo(tickets_.front());
  }

  void enter() {
    tickets_.push_back(without_gil([&] { return Batches::of_this_thread().begin(table_); }));
    // A signal that came during the wait must not be put off until the block's first call returns.
    if (PyErr_CheckSignals() == 0) return;
    Batches::of_this_thread().undo(tickets_.back());
    tickets_.pop_back();
    throw py::error_already_set();
  }

  void leave(bool has_raised) {
    require_free_thread();
    Batches& batches = Batches::of_this_thread();
    const auto own = std::find_if(tickets_.rbegin(), tickets_.rend(),
                                  [&](std::uint64_t ticket) { return batches.has(ticket); });
    if (own == tickets_.rend()) {
      throw Error(ErrorCode::invalid_argument, "the batch is not open in this thread");
    }
    const std::uint64_t ticket = *own;
    std::erase(tickets_, ticket);
    version.reset();
    const bool commits = !has_raised && !dry_run_;
    version = without_gil([&] { return batches.end(ticket, commits); });
  }

  std::optional<Version> version;

 private:
  Table table_;
  bool dry_run_;
  std::vector<std::uint64_t> tickets_;  // There is one for each open `with`.
};

}  // namespace

void bind_batch(py::module_& module) {
  pthread_atfork(nullptr, nullptr, Batches::disown_after_fork);
  using Self = const Held<Batch>&;
  bind_class<Batch>(
      module, "Batch",
      "Makes all that this thread does to the table in a `with` one transaction.\n\n"
      "Its reads see its writes. If the block raises, or a write in it failed, nothing is kept. "
      "Other writers wait meanwhile, so keep it short, and do not `await` or `yield` in it.")
      .def(py::init<const Held<Table>&, bool>())
      .def("__enter__",
           [](Self self) {
             self->enter();
             return std::shared_ptr<Batch>(self);
           })
      .def("__exit__",
           [](Self self, py::handle raised, const py::args&) { self->leave(!raised.is_none()); })
      .def_property_readonly(
          "version", [](Self self) { return self->version; },
          "The version that has its effect, once it is committed.");
}

}  // namespace berth::python
