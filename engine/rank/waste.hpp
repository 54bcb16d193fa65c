#pragma once

// Least-waste. A node is worth the room that it has for the table's shapes of container, less part
// of what it has free that they could not use for lack of another resource:
//
//   worth(n) = sum, over the shapes s that may use n, of
//              count(s) / (1 + room of all nodes for s) * (room(n,s) - 0.7 * stranded(n,s))
//
// A container goes to the node, and the device, whose worth falls least. docs/scores.md has the
// rest.

#include <berth/cluster.hpp>
#include <berth/quantity.hpp>

#include "arithmetic.hpp"
#include "cache.hpp"
#include "evaluator.hpp"
#include "plan.hpp"
#include "table/index/devices.hpp"

namespace berth::engine {

// A workload is the shapes of container in a table. A shape is a size, and the nodes it may use.
struct Workload {
  // Beyond these limits, the rarest are left out.
  static constexpr std::size_t most_shapes = 1024;
  static constexpr std::size_t most_filters = 64;
  static constexpr std::size_t most_resources = 8;

  struct Shape {
    std::size_t size;
    std::size_t filter;
    std::uint64_t count;
  };

  [[nodiscard]] std::vector<std::int64_t> size_of(const Resources& needs) const;

  // The first resource is the principal one: the fullest of those that come in devices, or else of
  // all. The list is empty if no container uses any.
  std::vector<std::string> resources;
  std::vector<std::vector<std::int64_t>> sizes;  // thousandths by resource; the first is never 0
  std::vector<Plan> filters;
  std::vector<Shape> shapes;
  std::uint64_t containers = 0;  // All containers, including a draft's.
};

// This visits every class.
Workload read_workload(const Snapshot& view, Cache& cache);

// A gauge serves one thread and one table. Stale memory can make its choice worse, never invalid.
class WasteGauge {
 public:
  explicit WasteGauge(Evaluator& evaluator) : evaluator_(evaluator) {}

  // Returns how much the worth of each of `slots` would fall, in order. The next call reuses it.
  std::span<const float> falls(const Snapshot& view, const Resources& needs, const Bitmap& slots);
  // Changes the choice of device for a share of the principal resource, if there is one.
  void choose_device(const Snapshot& view, const Resources& needs, Slot slot,
                     DeviceIndexes& devices);

  // Returns how often the gauge has weighed the shapes afresh.
  [[nodiscard]] std::uint64_t renewals() const { return renewals_; }

 private:
  using Amounts = std::array<std::int64_t, Workload::most_resources>;

  // A state is all that a node's worth depends on.
  struct State {
    Amounts free;
    table::DeviceSet devices;
    std::uint32_t model;  // Nodes that the same shapes may use are of one model.

    [[nodiscard]] std::uint64_t hash(std::size_t resources) const;
  };

  struct Verdict {
    float fall;
    std::uint32_t device;
  };

  struct Memo {
    std::uint32_t tag = 0;
    float value = 0;
  };

  void bind(const Snapshot& view, const Resources& needs);
  void lay_out_sizes();
  std::vector<std::uint64_t> sort_nodes_into_models();
  void weigh_shapes(std::span<const std::uint64_t> models);

  template <class Visit>
  void for_each_state(const Bitmap& slots, const Visit& visit);
  // The result is valid until the next call.
  arithmetic::Supply supply_of(const Amounts& free, const table::DeviceRoom& devices);
  Verdict judge(const State& state);
  template <class Work>
  float remembered(std::uint64_t key, const Work& work);

  Evaluator& evaluator_;
  const Snapshot* view_ = nullptr;
  std::vector<table::ResourceRecord> resources_;  // by workload_.resources
  std::vector<std::int64_t> needs_;               // by workload_.resources

  Workload workload_;
  std::optional<std::uint64_t> read_at_;  // movements_made() when the workload was read
  std::uint64_t nodes_stamp_ = 0;
  std::uint64_t renewals_ = 0;

  arithmetic::Sizes sizes_{};  // These are the rows of `size_table_`.
  std::vector<float, CacheAligned<float>> size_table_;
  std::vector<float, CacheAligned<float>> weights_;  // by model, then size
  std::vector<std::uint32_t> model_of_;              // by slot

  std::vector<Memo> memos_;  // A direct-mapped cache: each key has one place.
  std::vector<float> falls_;
  // These buffers for one tile are members because they are costly to initialise.
  std::vector<State> states_;
  std::vector<table::DeviceSet> devices_;
  // A supply points into these two.
  std::array<float, limits::devices> pieces_{};
  std::array<float, Workload::most_resources> amounts_{};
};

}  // namespace berth::engine
