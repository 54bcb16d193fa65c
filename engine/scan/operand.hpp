#pragma once

// An operand is one term, bound to the columns of one snapshot. It reuses its memory when rebound.

#include "bitmap.hpp"
#include "count_range.hpp"
#include "counter.hpp"
#include "plan.hpp"
#include "plane.hpp"
#include "table/index/devices.hpp"
#include "table/layout.hpp"

namespace berth::engine {

using table::Wide;

// Returns the nearest amount that is neither negative nor too large.
inline std::int64_t clamped(Wide amount) {
  return static_cast<std::int64_t>(std::clamp<Wide>(amount, 0, INT64_MAX));
}

// These say how many containers each slot of a tile can hold.
using Copies = std::array<std::int32_t, tile_slots>;

// Each container needs `each` thousandths of a resource, after another has taken `taken`.
struct Portion {
  std::int64_t each = 1;  // above zero
  std::int64_t taken = 0;
};

// A resource that the table lacks has nothing free anywhere.
inline table::ResourceRecord resource_named(const Snapshot& view, store::Key name) {
  const auto found = table::resource_index().find(view, name);
  return found ? view.get(found) : table::ResourceRecord{};
}

class Operand {
 public:
  // The probe outlives the binding.
  void bind(const Snapshot& view, const Probe& probe, Counter& counter);
  // For a resource only `min` matters, and with `no_minimum` no amount is read at all.
  static constexpr std::int64_t no_minimum = std::numeric_limits<std::int64_t>::min();
  void set_bounds(std::int64_t min, std::int64_t max);

  [[nodiscard]] const Probe& probe() const { return *probe_; }
  [[nodiscard]] bool is_resource() const {
    return probe_->term.subject == constraint::Subject::resource;
  }
  [[nodiscard]] std::int64_t min() const { return range_.min(); }
  [[nodiscard]] std::int64_t max() const { return range_.max(); }
  [[nodiscard]] bool is_zero_everywhere() const { return range_.is_zero_everywhere(); }

  [[nodiscard]] CountRange& range() { return range_; }
  [[nodiscard]] const CountRange& range() const { return range_; }
  // Stops counting `count` of the containers at the index. The term must count containers.
  void leave_out(Index index, std::int64_t count);

  [[nodiscard]] bool has_devices() const {
    return is_resource() && resource_.devices.capacity != 0;
  }
  // These three apply only to a resource.
  [[nodiscard]] table::DeviceRoom devices(const Snapshot& view, Slot slot) const {
    return {view, resource_.devices.get(view, slot)};
  }
  [[nodiscard]] const table::ResourceRecord& resource() const { return resource_; }
  // Lowers the copies of the tile's nodes in `bits`, and perhaps of others, to what fits there or a
  // little more.
  void limit_copies(const Snapshot& view, Portion portion, std::size_t tile, const Word* bits,
                    Copies& copies, Workspace& workspace) const;

  // Returns the count that the node sees, or for a resource the most that one container could take.
  // Returns nothing if the node has no domain in the scope.
  [[nodiscard]] std::optional<std::int64_t> observe(const Snapshot& view, Slot slot) const;
  // Returns a lower bound on the count that any node sees.
  [[nodiscard]] std::int64_t floor_of_counts() const;
  [[nodiscard]] bool holds(const Snapshot& view, Slot slot) const;

  // Does the work that every window shares, such as judging each rack. A repeat is cheap.
  void prepare(const Snapshot& view, Workspace& workspace);
  // Returns the stored bitmap that gives the prepared operand's verdicts, or null if none does.
  [[nodiscard]] const StoredBits* stored_bits() const {
    const bool as_stored =
        probe_->scope == table::node_scope && !is_resource() && range_.stored_bits();
    return as_stored ? &*range_.stored_bits() : nullptr;
  }
  // Combines the window's verdicts into `bits`; a vacant slot gets any. Threads may share this.
  void apply(const Snapshot& view, Window window, Combine mode, Word* bits,
             Workspace& workspace) const;

 private:
  // A level with no more domains than this has each one's count worked out once.
  static constexpr std::size_t most_tallied = 8;

  void bind_subject(const Snapshot& view, Counter& counter);
  void bind_containers(const Snapshot& view, Counter& counter);
  void bind_taints(const Snapshot& view);

  void judge_domains(const Snapshot& view, std::size_t domains, Workspace& workspace);
  void gather_members(const Snapshot& view, std::size_t domains, Workspace& workspace);
  void spread_racks(const Snapshot& view, Window window, Word* bits, Workspace& workspace) const;
  void spread_domains(const Snapshot& view, Window window, Word* bits) const;
  void fit(const Snapshot& view, Window window, Word* bits, Workspace& workspace) const;
  [[nodiscard]] bool is_barred_by_devices(const Snapshot& view, Slot slot) const;

  const Probe* probe_ = nullptr;
  CountRange range_;
  bool prepared_ = false;
  std::array<std::int64_t, most_tallied> tally_{};
  std::size_t tallied_ = 0;  // This is the number of domains, or 0 if they are not tallied.

  Bitmap verdicts_;     // A bit for each domain, above node scope.
  CountRange members_;  // The domains' nodes, at a level that has few domains.
  bool few_domains_ = false;

  table::ResourceRecord resource_;
  std::string key_;  // The key of the taint that is being tested.
};

}  // namespace berth::engine
