#pragma once

// The change log says what each version changed, and is written in the transaction that changes it.
// Replaying it in order rebuilds the records. Each watcher keeps its own cursor: see
// store/event_ring.hpp.

#include <berth/cluster.hpp>
#include <berth/resource_request.hpp>

#include <variant>

#include "table/codec.hpp"
#include "table/layout.hpp"

namespace berth::table {

// An application has been served, and so has gone to the back of the order of service.
struct Turn {
  std::string app;
};

// Each kind of record comes after those that it needs. The queue rules are last, since they would
// refuse what undeclared applications had before them. ipc/records.cpp has a row for each.
using Record = std::variant<Level, Partition, Node, Application, Constraint, Job, Allocation,
                            Reservation, Quota, Budget, Ask, Turn, QueueState>;

// Only an allocation is confirmed or updated.
enum class Verb : std::uint8_t { put, remove, confirm, update };

struct Change {
  Record record;  // The record as it now is. A removed record has only its key.
  Verb verb = Verb::put;
  Version version = 0;  // The version of an allocation that is read from the table.
};

template <class Kind, std::size_t Number = 0>
consteval std::size_t number_of_kind() {
  if constexpr (std::is_same_v<Kind, std::variant_alternative_t<Number, Record>>) {
    return Number;
  } else {
    return number_of_kind<Kind, Number + 1>();
  }
}

// An event is the number of a kind, a verb, and the fields of the record or of its key.
template <class Kind>
void log_put(Transaction& transaction, const Kind& record) {
  if (std::string* events = transaction.events())
    Encoder(*events).put(number_of_kind<Kind>(), Verb::put, record);
}
template <class Kind>
void log_removal(Transaction& transaction, const Kind& record) {
  if (std::string* events = transaction.events())
    Encoder(*events).put(number_of_kind<Kind>(), Verb::remove, only<part::key>(record));
}
// Nearly every event is about an allocation, so its stored bytes are logged as they are.
void log_allocation(Transaction& transaction, Verb verb, Ref<AllocationRecord> allocation);

// Returns the version that this transaction will have, provided that it logs an event.
inline Version next_version(const Snapshot& view) {
  return view.version() + 1;
}

// Returns the changes that the events of one version describe.
std::vector<Change> decode_changes(std::string_view events);
// Returns the ids of the allocations that the events release. No event may be cut short.
std::vector<std::string> released_ids(std::string_view events);

}  // namespace berth::table

namespace berth {
BERTH_FIELDS(table::Turn, BERTH_FIELD(app, .part = part::key, .is_required = true));
}  // namespace berth
