// Python runs a signal handler only between its own instructions. `with table.batch()` enters and
// leaves natively, so Ctrl-C cannot come between opening a batch and the block that ends it.

#include <pthread.h>

#include "bindings.hpp"
#include "internals.hpp"

namespace berth::python {
namespace {

struct OpenBatch {
  OpenBatch(Table its_table, std::uint64_t its_owner)
      : table(std::move(its_table)), owner(its_owner), batch(detail::Internals::of(table)) {}

  Table table;
  std::uint64_t owner;  // The serial number of the Batch that opened it.
  table::SharedTable::OpenBatch batch;
};

// Open batches belong to their thread, so that nothing Python does to an object can end one from
// another thread, or out of turn.
struct OpenBatches {
  ~OpenBatches() {
    while (!stack.empty()) stack.pop_back();
  }

  [[nodiscard]] std::ptrdiff_t count(std::uint64_t owner) const {
    return std::ranges::count(stack, owner, &OpenBatch::owner);
  }

  // Undoes the newest batches, until the owner has only so many left.
  void undo(std::uint64_t owner, std::ptrdiff_t left) {
    while (count(owner) > left) stack.pop_back();
  }

  std::optional<Version> end(std::uint64_t owner, bool commits) {
    if (stack.back()->owner != owner) {
      undo(owner, count(owner) - 1);
      refuse("a later batch was still open, so neither is kept");
    }
    const std::unique_ptr<OpenBatch> ending = std::move(stack.back());
    stack.pop_back();
    return commits ? std::optional(ending->batch.commit()) : std::nullopt;
  }

  std::vector<std::unique_ptr<OpenBatch>> stack;
};

thread_local OpenBatches open_batches;

// The child must neither add to its parent's transaction, nor undo it.
void disown_after_fork() {
  for (auto& each : open_batches.stack) {
    std::ignore = each.release();
    this_thread = Thread::forked_in_batch;
  }
  open_batches.stack.clear();
}

class Batch {
 public:
  Batch(const Held<Table>& table, bool dry_run) : table_(*table), dry_run_(dry_run) {}
  Batch(const Batch&) = delete;
  Batch& operator=(const Batch&) = delete;

  // Code that enters by hand, as contextlib.ExitStack does, can be interrupted before it has noted
  // that it must leave. The batch would then hold the lock, and swallow every later write.
  ~Batch() {
    if (this_thread == Thread::free) open_batches.undo(serial_, 0);
  }

  void enter() {
    without_gil(
        [&] { open_batches.stack.push_back(std::make_unique<OpenBatch>(table_, serial_)); });
    // A signal that came during the wait must not be put off until the block's first call returns.
    const std::ptrdiff_t before = open_batches.count(serial_) - 1;
    if (PyErr_CheckSignals() == 0) return;
    open_batches.undo(serial_, before);
    throw py::error_already_set();
  }

  void leave(bool has_raised) {
    require_free_thread();
    if (open_batches.count(serial_) == 0) refuse("the batch is not open in this thread");
    version.reset();
    version = without_gil([&] { return open_batches.end(serial_, !has_raised && !dry_run_); });
  }

  std::optional<Version> version;

 private:
  static inline std::uint64_t last_serial = 0;  // The GIL guards it.

  Table table_;
  bool dry_run_;
  std::uint64_t serial_ = ++last_serial;
};

}  // namespace

void bind_batch(py::module_& module) {
  pthread_atfork(nullptr, nullptr, disown_after_fork);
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
