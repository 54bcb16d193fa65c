#pragma once

// Everything that the table stores. Records are the truth; the rest is derived from them, in the
// same transaction, and the audit recomputes it. All of it is in the journal's care, so a writer
// that dies leaves it as it was.

#include <berth/limits.hpp>

#include "store/address.hpp"
#include "store/bag.hpp"
#include "store/hash_index.hpp"
#include "store/list.hpp"
#include "store/paged_array.hpp"
#include "store/snapshot.hpp"
#include "store/transaction.hpp"

namespace berth::table {

using store::At;
using store::Bag;
using store::Blob;
using store::Entry;
using store::HashIndex;
using store::HashTable;
using store::Links;
using store::PagedArray;
using store::Ref;
using store::Snapshot;
using store::Transaction;

using Index = std::uint32_t;  // A domain's number within its scope.
using Slot = Index;           // A node's bit in every bitmap, and its index at node scope.
using Scope = std::uint32_t;  // The scopes are node, rack and then the levels.

inline constexpr Index nowhere = ~Index{0};
inline constexpr Scope node_scope = 0;
inline constexpr Scope rack_scope = 1;
inline constexpr Scope first_level = 2;
inline constexpr Scope scope_limit = first_level + limits::levels + limits::label_scopes;

// This type is wide enough for a product or a sum of amounts.
__extension__ using Wide = __int128;

// A location is a node's index in each scope, or `nowhere` where it has no domain.
using Location = std::array<Index, scope_limit>;

// A shelf lists records that are searched together: see index/shelves.hpp.
template <class Record>
struct Shelf {
  Entry entry;
  Ref<Record> first;
  std::uint32_t size = 0;
};

// ---- Counts: see cells.hpp and columns.hpp

struct Cells {
  Ref<store::Word> block;       // SparseCell[1 << order], or one PagedCells if `order` is 0
  std::uint32_t size : 27 = 0;  // The number of non-zero counts. `block` is null if it is 0.
  std::uint32_t order : 5 = 0;
};

struct SparseCell {
  Index index = 0;
  std::uint32_t count = 0;  // A count of zero marks a vacant place.
};

// A count is low + excess, where `low` saturates.
struct PagedCells {
  PagedArray<store::Word> present;  // a bit for each count that is not zero
  PagedArray<std::uint8_t> low;
  PagedArray<std::uint32_t> excess;
};

// A column counts the nodes that have one property, in every domain of every scope.
struct Column {
  Entry entry;
  std::array<Cells, scope_limit> cells{};
  // Columns that are searched together share a parent: a key's integer values, or a sort of taint.
  Ref<Column> parent;
  Ref<Column> first_child;
  Links<Column> siblings;
  std::int64_t number = 0;  // a label's integer value
};

// ---- Resources: see resources.hpp

// A summary covers those of 64 slots that have some of a resource free. With none, it is all zeros.
struct FreeSummary {
  store::Word slots = 0;
  std::int64_t least = 0;
  std::int64_t most = 0;

  friend bool operator==(const FreeSummary&, const FreeSummary&) = default;
};

using TileSummary = std::array<FreeSummary, 8>;

// A set is one node's devices of one resource. See devices.hpp.
struct DeviceSet {
  Ref<std::int64_t> free;  // thousandths, by device; negative where overcommitted
  std::uint32_t count : 8 = 0;
  std::uint32_t digest : 24 = 0;  // A hash of the free amounts that ignores their order.
};

// A resource's arrays are indexed by slot and hold thousandths, unless they say otherwise.
struct ResourceRecord {
  Entry entry;
  PagedArray<std::int64_t> free;      // The most that one container could take. It may be negative.
  PagedArray<TileSummary> summaries;  // The summaries of `free`, by tile.
  std::uint64_t users = 0;            // How many nodes and classes name the resource.
  PagedArray<std::int64_t> scattered;  // What is free beyond `free`. It is 0 without devices.
  PagedArray<std::int64_t> capacity;
  PagedArray<std::uint32_t> narrow_capacity;  // Whole units as the bits of a float, for scores.
  PagedArray<DeviceSet> devices;
};

// A holding lists the devices that one container holds.
struct HoldingRecord {
  Entry entry;  // key: the reference to the container; payload: DeviceIndexes
};

// ---- Classes and terms: see index/classes.hpp and index/terms.hpp

struct AllocationRecord;
struct AppRecord;
struct ClassRecord;
struct TermRecord;

struct Member {
  Slot slot = 0;
  Ref<AllocationRecord> container;
};

struct Posting {
  Ref<ClassRecord> holder;
  std::uint32_t signature = 0;  // Bits for all the class's terms, to rule it out unread.
};

using TermColumn = std::array<Cells, scope_limit>;

struct TermRecord {
  static constexpr std::uint32_t under_review = ~std::uint32_t{0};

  Entry entry;
  Links<TermRecord> on_shelf;
  Links<TermRecord> in_review;
  Ref<Shelf<TermRecord>> shelf;
  std::uint32_t retry_from = 0;  // The members needed to retry a failed build, or `under_review`.
  Bag<Posting> classes;
  std::uint32_t members = 0;
  Ref<TermColumn> column;
};

struct TermLink {
  Ref<TermRecord> term;
  Ref<Posting> posting;
};

struct ResourceLink {
  Ref<ResourceRecord> resource;
  std::uint32_t unused = 0;
  std::int64_t thousandths = 0;
};

struct RulesRecord {
  Entry entry;                  // key: Rules::bytes
  std::uint64_t users = 0;      // How many classes have these rules.
  std::uint64_t logged_in = 0;  // The lineage of the last transaction that logged the key.
};

struct ClassRecord {
  Entry entry;
  Bag<Member> members;
  Ref<AppRecord> app;
  std::uint16_t terms = 0;
  std::uint16_t resources = 0;
};
static_assert(2 + limits::tags + limits::container_labels + limits::expression_terms <= UINT16_MAX);

// A movement is one entry in the ring that log/movements.hpp describes.
struct Movement {
  enum Kind : std::uint8_t {
    joined,
    left,
    founded,    // The class gained its first member. `slot` holds the class's signature.
    dissolved,  // The class lost its last member, and its block may have been reused.
    upheaval,   // A node's domains or an application's tags changed, so all must be recounted.
  };

  static constexpr std::uint32_t slot_mask = (1U << 28) - 1;

  Ref<ClassRecord> of;
  Slot slot : 28 = 0;
  std::uint32_t kind : 4 = joined;
};

// A `column` that is not null is being built while `classes` has some left, and otherwise dropped.
struct ColumnWork {
  Ref<TermRecord> first_under_review;  // A column that is being built is this term's.
  Ref<TermColumn> column;
  store::BagEnd classes;
  store::BagEnd members;  // The uncounted members of the last class; empty until it is begun.
};

// ---- Records

struct ConstraintRecord;
struct RequestRecord;
struct QueueRecord;

struct NodeRecord {
  Entry entry;                        // key: the name
  std::uint64_t seated_version = 0;   // The version at which the node took its slot.
  std::uint64_t release_version = 0;  // The version at which an allocation last left it.
  Blob details;
  Ref<AllocationRecord> first_allocation;
  std::uint32_t allocation_count = 0;
  Location location{};
};

// An application's record exists while the application is declared or owns something.
struct AppRecord {
  Entry entry;                             // key: the id
  Blob details;                            // This is empty unless the application is declared.
  Ref<AllocationRecord> first_allocation;  // The list is in order of version, newest first.
  Ref<ConstraintRecord> first_constraint;
  Ref<RequestRecord> first_request;
  Ref<QueueRecord> queue;
  std::uint64_t turn = 0;  // The value of Busy::turns at the application's last grant.
};

struct AllocationRecord {
  struct Membership {
    Ref<ClassRecord> of;
    Ref<Member> place;
  };

  Entry entry;  // key: the id; payload: see description.hpp
  Membership membership;
  Links<AllocationRecord> in_app;
  Links<AllocationRecord> on_node;
  std::uint64_t version = 0;  // The version that last made, updated or confirmed the allocation.
  Ref<NodeRecord> node;
  std::uint32_t lease = 0;  // The lease's place in the heap, from 1. Zero means no lease.
};

struct Lease {
  std::int64_t expiry_ms = 0;
  Ref<AllocationRecord> allocation;
  std::uint32_t unused = 0;
};

// A shelf has one application's constraints, or global ones, that share a source tag or lack one.
struct ConstraintRecord {
  Entry entry;  // key: application, source tags and name; payload: canonical text
  Links<ConstraintRecord> on_shelf;
  Links<ConstraintRecord> in_app;
  Ref<Shelf<ConstraintRecord>> shelf;
  std::uint32_t unused = 0;
};

struct PartitionRecord {
  Entry entry;  // key: the name
  std::uint64_t exclusive = 0;
};

// ---- Quotas and budgets: see allowances.hpp

struct AllowanceRecord {
  Entry entry;  // key: the name; payload: see allowances.cpp
  Links<AllowanceRecord> on_shelf;
  Ref<Shelf<AllowanceRecord>> shelf;
  std::uint32_t unused = 0;
};

// ---- Queues: see queues.hpp

struct CreatedQueueRecord {
  Entry entry;  // key: the path
  std::uint64_t stamp = 0;
  Ref<CreatedQueueRecord> previous;  // The queue that was created before this one.
  std::uint32_t unused = 0;
};

struct QueuesRecord {
  std::uint64_t stamp = 0;
  Blob text;
  Blob access;  // This is derived from the text, so that a query need not parse it.
  HashTable created;
  Ref<CreatedQueueRecord> newest;
  std::uint32_t unused = 0;
};

// ---- The tree of queues and their shares: see shares.hpp

// A queue exists while an application, a quota, a size or a child refers to it. The root stays.
struct QueueRecord {
  Entry entry;  // key: the path
  Blob size;    // The size that the queue file gives.
  Ref<QueueRecord> parent;
  std::uint32_t users = 0;
};

using StoredWide = std::array<store::Word, 2>;

// A sum is stored only while it is not zero.
struct SumRecord {
  Entry entry;
  StoredWide thousandths{};
};

struct Shares {
  HashTable queues;
  HashTable used;           // by the references to a queue and to a resource
  HashTable schedulable;    // the nodes' capacity, by the name of a resource
  std::uint64_t stamp = 0;  // This changes whenever the tree, a size or a quota does.
  std::uint64_t sized_queues = 0;
  std::uint64_t counting_quotas = 0;  // How many quotas cover an application or its tag.
};

// ---- Jobs: see jobs.hpp

struct JobRecord;

// A tenure holds a container's job and times, so that planning need not decode its payload.
struct TenureRecord {
  Entry entry;  // key: the reference to the container
  Links<TenureRecord> in_job;
  Ref<JobRecord> job;
  Ref<AllocationRecord> container;
  std::int64_t started_ms = INT64_MAX;
  std::int64_t ends_ms = INT64_MAX;
  std::uint64_t is_spare = 0;
};

// A shelf lists the submitted jobs of one application.
struct JobShelf {
  Entry entry;  // key: the reference to the application
  Ref<JobRecord> first;
  Ref<AppRecord> app;
};

// A job's record exists while the job has a container or is waiting.
struct JobRecord {
  Entry entry;      // key: the name
  Blob submission;  // This is empty for a job that was not submitted, and so cannot wait.
  Links<JobRecord> by_revision;
  Links<JobRecord> on_shelf;
  Ref<JobShelf> shelf;
  Ref<TenureRecord> first_member;
  std::uint64_t revision = 0;  // Jobs::revisions when the job began to wait, or 0 while it runs.
};

struct ReservationRecord {
  Entry entry;  // key: the partition; payload: its other fields
};

struct Jobs {
  HashTable records;
  HashTable tenures;
  HashTable shelves;
  Ref<JobRecord> newest_waiting;  // the list is in order of revision
  std::uint32_t waiting = 0;
  std::uint64_t revisions = 0;
  std::uint64_t sequence = 0;  // The greatest sequence number that any job has had.
  HashTable reservations;
  Ref<JobRecord> ending;
  std::uint32_t unused = 0;
};

// ---- Outstanding resource requests: see asks.hpp

// An ask is one entry of a request: for a host, a rack or `*`.
struct AskRecord {
  Entry entry;  // key: the request's, then the name; payload: its terms
  Links<AskRecord> in_request;
  Ref<RequestRecord> request;
  std::uint32_t is_any = 0;
  std::int64_t count = 0;
};

struct RequestRecord {
  Entry entry;  // key: application, priority and id
  Ref<AppRecord> app;
  Ref<AskRecord> first_entry;
  Links<RequestRecord> in_app;
  Links<RequestRecord> by_revision;
  std::uint64_t revision = 0;  // Busy::revisions at the last change that was not a grant.
  std::int64_t asked_ms = 0;   // The time since which the request has had a `*` entry.
};

// ---- Topology: see index/topology.hpp

// A domain is a rack, or one value of a level. It exists while it has a node.
struct DomainRecord {
  Entry entry;    // key: the scope, then the name
  Cells members;  // by slot
  Index index = 0;
  std::uint32_t unused = 0;
};

struct ScopeRecord {
  Blob name;  // Only a declared level has a name and a label.
  Blob label;
  PagedArray<Ref<DomainRecord>> domains;  // by index
  PagedArray<Index> domain_of_slot;       // The domain's index plus one, so that zero means none.
  PagedArray<Index> spare_indexes;        // A stack of the extent - size unused indexes.
  std::uint32_t extent = 0;
  std::uint32_t size = 0;
};

// Each owner has a list of its groups, or tiles, that have room. Numbers are stored plus one.
struct RoomLists {
  PagedArray<std::uint32_t> first;
  PagedArray<store::Neighbours<std::uint32_t>> neighbours;
};

struct SlotMap {
  PagedArray<Ref<NodeRecord>> nodes;       // by slot
  PagedArray<std::uint8_t> taken_slots;    // by group, so also a bitmap of all nodes
  PagedArray<std::uint8_t> group_rack;     // by group: which rack of the tile's family
  PagedArray<std::uint64_t> taken_groups;  // by tile
  PagedArray<std::uint32_t> tile_family;   // by tile
  RoomLists groups_of_rack;
  RoomLists tiles_of_family;
  RoomLists spare_tiles;
  std::uint32_t tiles = 0;
  std::uint32_t unused = 0;
};

// ---- Work that goes in steps: see bulk_work.hpp

struct BulkWork {
  enum class Kind : std::uint32_t {  // NOLINT(performance-enum-size): stored without padding
    none,
    remove_node,
    remove_app,
    build_level,
    drop_level,
    release_job,  // The job is Jobs::ending.
  };
  Kind kind = Kind::none;
  Slot slot = 0;  // The next slot that work on a level will visit.
  Ref<NodeRecord> node{};
  Ref<AppRecord> app{};
};

// ---- The root

// Busy holds what nearly every write changes. It has a page to itself, since a reader pays for each
// page that has changed since its snapshot.
struct Busy {
  HashTable allocations;
  HashTable classes;
  HashTable rules;
  std::uint64_t movements = 0;  // How many movements have ever been made.
  PagedArray<Lease> leases;     // a binary heap from index 1, the soonest first
  std::uint64_t lease_count = 0;
  std::uint64_t placements = 0;
  std::uint64_t conflicts = 0;

  HashTable requests;
  HashTable asks;
  Ref<RequestRecord> newest_request;  // the list is in order of revision
  std::uint32_t unused = 0;
  std::uint64_t wanted = 0;  // the sum of the `*` entries' counts
  std::uint64_t revisions = 0;
  std::uint64_t turns = 0;
  std::uint64_t signals = 0;  // How many signals have ever been sent.

  HashTable holdings;
  Jobs jobs;
};

struct Root {
  std::uint64_t policy_epoch = 0;  // see log/signals.hpp
  std::uint64_t level_count = 0;   // The most levels that have been in force at once.
  BulkWork bulk_work;
  ColumnWork column_work;
  std::uint64_t term_columns = 0;  // How many terms have a column.
  HashTable nodes;
  HashTable apps;
  HashTable columns;
  HashTable terms;
  HashTable term_shelves;
  HashTable resources;
  HashTable domains;
  HashTable constraints;
  HashTable constraint_shelves;
  HashTable partitions;
  SlotMap slots;
  std::array<ScopeRecord, scope_limit> scopes{};  // The node scope's record is unused.
  QueuesRecord queues;
  std::uint64_t device_sets = 0;
  std::uint64_t nodes_stamp = 0;  // This takes a new, unique value whenever a node changes.
  HashTable quotas;
  HashTable quota_shelves;
  HashTable budgets;
  HashTable budget_shelves;
  std::uint64_t constraints_stamp = 0;  // This changes whenever a stored constraint does.
  Shares shares;
  std::uint64_t staged_scope = 0;  // The scope whose level is being built or dropped.
  std::uint64_t levels_stamp = 0;  // This takes a new, unique value when a level comes or goes.
  std::array<std::uint64_t, scope_limit> declared_at{};  // Each level's first levels_stamp.
  BulkWork paused_work;
  HashTable staged_quotas;
  HashTable staged_quota_shelves;
};

// log/signals.hpp describes signals.
using Signal = std::uint32_t;
inline constexpr std::size_t remembered_signals = 8192;
using SignalRing = std::array<Signal, remembered_signals>;

inline constexpr std::size_t remembered_movements = 8192;
using MovementRing = std::array<Movement, remembered_movements>;

using PolicyStamps = std::array<std::uint64_t, 512>;

// Busy and Root have room to grow into, and all zeros is empty for whatever is added there.
inline constexpr At<Busy> busy{store::root_offset};
inline constexpr At<Root> root{busy.offset + store::page_bytes};
inline constexpr At<BulkWork> bulk_work{root.offset + offsetof(Root, bulk_work)};
inline constexpr At<BulkWork> paused_work{root.offset + offsetof(Root, paused_work)};
inline constexpr At<ColumnWork> column_work{root.offset + offsetof(Root, column_work)};
inline constexpr At<PolicyStamps> policy_stamps{busy.offset + store::frame_bytes};
inline constexpr At<SignalRing> signal_ring{policy_stamps.offset + sizeof(PolicyStamps)};
inline constexpr At<MovementRing> movement_ring{signal_ring.offset + sizeof(SignalRing)};

static_assert(sizeof(Busy) <= store::page_bytes && store::Storable<Busy>);
static_assert(root.offset + sizeof(Root) <= policy_stamps.offset && store::Storable<Root>);
static_assert(movement_ring.offset + sizeof(MovementRing) == store::first_block_offset);
static_assert(sizeof(Cells) == 8 && sizeof(Column) == 296 && sizeof(PagedCells) == 24);
static_assert(sizeof(NodeRecord) == 176 && sizeof(AllocationRecord) == 56);
static_assert(sizeof(ClassRecord) == 40 && sizeof(TermRecord) == 64 && sizeof(Movement) == 8);

// Makes a key from references, for a record that belongs to another.
template <class References>
std::string_view key_from(const References& references) {
  return {reinterpret_cast<const char*>(&references), sizeof references};
}

template <class Record, const auto& Owner, auto Table>
HashIndex<Record> index_at() {
  return HashIndex<Record>(Owner[Table]);
}

template <class Record, const auto& Owner, auto Part, auto Table>
HashIndex<Record> index_at() {
  return HashIndex<Record>(Owner[Part][Table]);
}

// Each of these is a function that returns an index: `node_index().find(view, name)`.
inline constexpr auto app_index = index_at<AppRecord, root, &Root::apps>;
inline constexpr auto column_index = index_at<Column, root, &Root::columns>;
inline constexpr auto constraint_index = index_at<ConstraintRecord, root, &Root::constraints>;
inline constexpr auto domain_index = index_at<DomainRecord, root, &Root::domains>;
inline constexpr auto node_index = index_at<NodeRecord, root, &Root::nodes>;
inline constexpr auto resource_index = index_at<ResourceRecord, root, &Root::resources>;
inline constexpr auto term_index = index_at<TermRecord, root, &Root::terms>;
inline constexpr auto allocation_index = index_at<AllocationRecord, busy, &Busy::allocations>;
inline constexpr auto ask_index = index_at<AskRecord, busy, &Busy::asks>;
inline constexpr auto class_index = index_at<ClassRecord, busy, &Busy::classes>;
inline constexpr auto holding_index = index_at<HoldingRecord, busy, &Busy::holdings>;
inline constexpr auto request_index = index_at<RequestRecord, busy, &Busy::requests>;
inline constexpr auto rules_index = index_at<RulesRecord, busy, &Busy::rules>;

inline auto terms_under_review() {
  return store::List<TermRecord, &TermRecord::in_review>(
      column_work[&ColumnWork::first_under_review]);
}

inline auto allocations_on(Ref<NodeRecord> node) {
  return store::List<AllocationRecord, &AllocationRecord::on_node>(
      node[&NodeRecord::first_allocation]);
}

inline auto allocations_of(Ref<AppRecord> app) {
  return store::List<AllocationRecord, &AllocationRecord::in_app>(
      app[&AppRecord::first_allocation]);
}

inline auto constraints_of(Ref<AppRecord> app) {
  return store::List<ConstraintRecord, &ConstraintRecord::in_app>(
      app[&AppRecord::first_constraint]);
}

inline auto requests_of(Ref<AppRecord> app) {
  return store::List<RequestRecord, &RequestRecord::in_app>(app[&AppRecord::first_request]);
}

inline auto newest_requests() {
  return store::List<RequestRecord, &RequestRecord::by_revision>(busy[&Busy::newest_request]);
}

inline auto entries_of(Ref<RequestRecord> request) {
  return store::List<AskRecord, &AskRecord::in_request>(request[&RequestRecord::first_entry]);
}

inline auto children_of(Ref<Column> column) {
  return store::List<Column, &Column::siblings>(column[&Column::first_child]);
}

}  // namespace berth::table
