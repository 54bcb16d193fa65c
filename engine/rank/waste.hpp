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

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "arithmetic.hpp"
#include "cache.hpp"
#include "evaluator.hpp"
#include "plan.hpp"
#include "table/index/devices.hpp"

namespace berth::engine {

// The kinds of container that a table holds, as least-waste sees them: a size, and the nodes that
// it may use.

struct Workload {
  // Beyond these, the rarest are left out.
  static constexpr std::size_t most_shapes = 1024;
  static constexpr std::size_t most_filters = 64;
  static constexpr std::size_t most_resources = 8;

  struct Shape {
    std::size_t size;
    std::size_t filter;
    std::uint64_t count;
  };

  [[nodiscard]] std::vector<std::int64_t> size_of(const Resources& needs) const;

  // The first is the principal one: the fullest of those that come in devices, or else of all.
  // Empty if no container uses any.
  std::vector<std::string> resources;
  std::vector<std::vector<std::int64_t>> sizes;  // thousandths of each; never none of the first
  std::vector<Plan> filters;
  std::vector<Shape> shapes;
  std::uint64_t containers = 0;  // all, a draft's included
};

// It visits every class.
Workload survey_workload(const Snapshot& view, Cache& cache);

// One thread's, for one table. What it remembers can only make a choice worse, never wrong.
class WasteGauge {
 public:
  explicit WasteGauge(Evaluator& evaluator) : evaluator_(evaluator) {}

  // Comes before the rest. The view outlives their use.
  void bind(const Snapshot& view, const Resources& needs);

  // For each of `slots`, in order, how much its worth would fall. Valid until the next call.
  std::span<const float> falls(const Bitmap& slots);
  // Changes the choice of device for a share of the principal resource, if there is one.
  void choose_device(Slot slot, DeviceIndexes& devices);

  // How often it has weighed the shapes afresh.
  [[nodiscard]] std::uint64_t renewals() const { return renewals_; }

 private:
  using Amounts = std::array<std::int64_t, Workload::most_resources>;

  // All that a node's worth depends on.
  struct State {
    Amounts free;
    table::DeviceSet devices;
    std::uint32_t model;  // nodes that the same shapes may use are of one model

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

  void renew_if_stale();
  void lay_out_sizes();
  std::vector<std::uint64_t> sort_nodes_into_models();
  void weigh_shapes(std::span<const std::uint64_t> models);
  void find_resources();

  template <class Visit>
  void for_each_state(const Bitmap& slots, const Visit& visit);
  template <class Use>
  auto with_supply(const Amounts& free, const table::DeviceRoom& devices, const Use& use) const;
  [[nodiscard]] arithmetic::Sizes sizes() const;
  [[nodiscard]] float worth(const Amounts& free, const table::DeviceRoom& devices,
                            std::uint32_t model) const;
  Verdict judge(const State& state);
  template <class Work>
  float remembered(std::uint64_t key, const Work& work);

  Evaluator& evaluator_;
  const Snapshot* view_ = nullptr;
  std::vector<table::ResourceRecord> resources_;  // of workload_
  std::vector<std::int64_t> needs_;               // likewise

  Workload workload_;
  std::optional<std::uint64_t> surveyed_at_;  // in movements
  std::uint64_t nodes_stamp_ = 0;
  std::uint64_t renewals_ = 0;

  std::size_t size_count_ = 0;  // with padding
  std::vector<float, CacheAligned<float>> size_table_;
  std::vector<float, CacheAligned<float>> weights_;  // by model, then size
  std::vector<std::uint32_t> model_of_;              // by slot

  std::vector<Memo> memos_;  // each key has one place
  std::vector<float> falls_;
  // Of one tile. Kept, as they are dear to initialise.
  std::vector<State> states_;
  std::vector<table::DeviceSet> devices_;
};

}  // namespace berth::engine
