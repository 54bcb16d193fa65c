#include "waste.hpp"

#include <cmath>

#include "table/index/resources.hpp"
#include "table/log/movements.hpp"
#include "table/records/nodes.hpp"

namespace berth::engine {
namespace {

using table::DeviceRoom;
using table::narrow;

constexpr float stranding = 0.7F;
// The shapes are counted again once this part of the containers has come or gone.
constexpr std::uint64_t renewal_divisor = 16;
// This factor keeps a quotient that is exactly whole from being rounded down below that.
constexpr float nudge = 1 + 0x1p-21F;

float copies_per_idle_device(std::int64_t amount) {
  if (!table::suits_devices(amount)) return 0;
  const std::int64_t shares = table::whole_device / amount;
  return shares > 0 ? static_cast<float>(shares) : nudge / narrow(amount);
}

}  // namespace

std::uint64_t WasteGauge::State::hash(std::size_t resources) const {
  std::uint64_t hash = (std::uint64_t{model} << 32) | (devices.digest << 8) | devices.count;
  for (std::size_t i = 0; i < resources; ++i) {
    hash = std::rotl(hash * 0x9e37'79b9'7f4a'7c15, 31) + static_cast<std::uint64_t>(free[i]);
  }
  return hash;
}

// Calls `visit` with the states of each tile's nodes in `slots`.
template <class Visit>
void WasteGauge::for_each_state(const Bitmap& slots, const Visit& visit) {
  states_.resize(tile_slots);
  devices_.resize(tile_slots);
  const std::span states(states_);
  std::array<std::uint16_t, tile_slots> places;
  std::array<std::int64_t, tile_slots> amounts;
  for_each_used_tile(slots, [&](std::size_t tile, const Word* bits) {
    const std::size_t first = tile * tile_slots;
    std::size_t count = 0;
    for_each_bit({bits, tile_words}, [&](Index place) { places[count++] = place; });
    resources_[0].devices.read(*view_, first, tile_slots, devices_.data());
    for (std::size_t i = 0; i < count; ++i) {
      states[i].devices = devices_[places[i]];
      states[i].model = first < model_of_.size() ? model_of_[first + places[i]] : 0;
    }
    for (std::size_t resource = 0; resource < resources_.size(); ++resource) {
      resources_[resource].free.read(*view_, first, tile_slots, amounts.data());
      for (std::size_t i = 0; i < count; ++i) states[i].free[resource] = amounts[places[i]];
    }
    visit(states.first(count));
  });
}

arithmetic::Supply WasteGauge::supply_of(const Amounts& free, const DeviceRoom& devices) {
  for (std::size_t i = 0; i < resources_.size(); ++i) {
    amounts_[i] = narrow(std::max<std::int64_t>(free[i], 0));
  }
  std::size_t count = 0;
  float idle = 0;
  if (devices.free().empty()) pieces_[count++] = amounts_[0];
  for (const std::int64_t piece : devices.free()) {
    if (piece == table::whole_device) {
      ++idle;
    } else if (piece > 0) {
      pieces_[count++] = narrow(piece);
    }
  }
  return {.idle = idle,
          .pieces = {pieces_.data(), count},
          .others = {amounts_.data() + 1, resources_.size() - 1}};
}

template <class Work>
float WasteGauge::remembered(std::uint64_t key, const Work& work) {
  Memo& memo = memos_[key & (memos_.size() - 1)];
  const std::uint32_t tag = (key >> 32) | 1;
  if (memo.tag != tag) memo = {.tag = tag, .value = work()};
  return memo.value;
}

void WasteGauge::lay_out_sizes() {
  using arithmetic::size_group;
  const std::size_t others = workload_.resources.size() - 1;
  const std::size_t count = (workload_.sizes.size() + size_group - 1) / size_group * size_group;
  size_table_.assign((3 + (2 * others)) * count, 0);
  float* const amount = size_table_.data();
  float* const per_amount = amount + count;
  float* const per_idle = per_amount + count;
  float* const other_need = per_idle + count;
  float* const other_ratio = other_need + (others * count);
  sizes_ = {count, amount, per_amount, per_idle, other_need, other_ratio};
  for (std::size_t i = 0; i < workload_.sizes.size(); ++i) {
    const std::vector<std::int64_t>& size = workload_.sizes[i];
    amount[i] = narrow(size[0]);
    per_amount[i] = nudge / amount[i];
    per_idle[i] = copies_per_idle_device(size[0]);
    for (std::size_t other = 0; other < others; ++other) {
      if (size[other + 1] == 0) continue;
      other_need[(other * count) + i] = narrow(size[other + 1]);
      other_ratio[(other * count) + i] = amount[i] / narrow(size[other + 1]);
    }
  }
}

// Returns, for each model, a bit for each filter that it passes. Model 0 passes none.
std::vector<std::uint64_t> WasteGauge::sort_nodes_into_models() {
  std::vector<std::uint64_t> passed(table::tile_count(*view_) * tile_slots);
  for (std::size_t filter = 0; filter < workload_.filters.size(); ++filter) {
    for_each_bit(evaluator_.nodes_where(*view_, workload_.filters[filter]),
                 [&](Slot slot) { passed[slot] |= std::uint64_t{1} << filter; });
  }
  std::vector<std::uint64_t> models = {0};
  std::unordered_map<std::uint64_t, std::uint32_t> numbers = {{0, 0}};
  model_of_.resize(passed.size());
  std::ranges::transform(passed, model_of_.begin(), [&](std::uint64_t filters) {
    const auto [known, fresh] = numbers.try_emplace(filters, models.size());
    if (fresh) models.push_back(filters);
    return known->second;
  });
  return models;
}

void WasteGauge::weigh_shapes(std::span<const std::uint64_t> models) {
  std::vector<float> rooms(models.size() * sizes_.count);
  for_each_state(present_nodes(*view_), [&](std::span<const State> states) {
    for (const State& state : states) {
      arithmetic::kernels->add_room(sizes_, supply_of(state.free, {*view_, state.devices}),
                                    &rooms[state.model * sizes_.count]);
    }
  });
  weights_.assign(rooms.size(), 0);
  for (const Workload::Shape& shape : workload_.shapes) {
    const auto for_its_models = [&](const auto& visit) {
      for (std::size_t model = 0; model < models.size(); ++model) {
        if (((models[model] >> shape.filter) & 1) != 0) visit((model * sizes_.count) + shape.size);
      }
    };
    float room = 1;
    for_its_models([&](std::size_t place) { room += rooms[place]; });
    for_its_models(
        [&](std::size_t place) { weights_[place] += static_cast<float>(shape.count) / room; });
  }
}

// Weighs the shapes afresh if they, or the nodes, have changed enough.
void WasteGauge::bind(const Snapshot& view, const Resources& needs) {
  constexpr std::size_t memos_per_slot = 128;
  constexpr std::size_t most_memos = 1 << 17;
  view_ = &view;
  const std::uint64_t now = table::movements_made(view);
  const std::uint64_t then = read_at_.value_or(now);
  // A draft's movements may have been taken back.
  const bool shapes_are_stale = !read_at_ || std::max(now, then) - std::min(now, then) >
                                                 workload_.containers / renewal_divisor;
  const bool renews = shapes_are_stale || nodes_stamp_ != table::nodes_stamp(view);
  if (renews)
    read_at_.reset();  // It stays unset until all is consistent, since any read may throw.
  if (shapes_are_stale) workload_ = read_workload(view, evaluator_.cache());
  needs_ = workload_.size_of(needs);
  resources_.clear();
  for (const auto& name : workload_.resources) resources_.push_back(resource_named(view, name));
  if (!renews) return;

  if (!workload_.sizes.empty()) {
    lay_out_sizes();
    weigh_shapes(sort_nodes_into_models());
    memos_.resize(std::bit_ceil(std::min(model_of_.size() * memos_per_slot, most_memos)));
  }
  ++renewals_;
  nodes_stamp_ = table::nodes_stamp(view);
  read_at_ = shapes_are_stale ? now : then;
}

WasteGauge::Verdict WasteGauge::judge(const State& state) {
  DeviceRoom devices(*view_, state.devices);
  const auto worth = [&](const Amounts& free) {
    const float* weights = &weights_[state.model * sizes_.count];
    return arithmetic::kernels->worth(sizes_, supply_of(free, devices), weights, stranding);
  };
  const std::uint64_t key = mix(renewals_, state.hash(resources_.size()));
  const float before = remembered(key, [&] { return worth(state.free); });
  Amounts left;
  for (std::size_t i = 0; i < needs_.size(); ++i) left[i] = state.free[i] - needs_[i];
  const std::int64_t need = needs_[0];
  if (devices.free().empty() || need == 0 || !table::is_share(need)) {
    devices.take_idle(devices.held_by(need));
    return {.fall = before - worth(left), .device = 0};
  }
  Verdict best{.fall = std::numeric_limits<float>::max(), .device = 0};
  devices.for_each_unlike_device(need, [&](std::uint32_t device) {
    devices.add({&device, 1}, -need);
    const float fall = before - worth(left);
    devices.add({&device, 1}, need);
    if (fall < best.fall) best = {.fall = fall, .device = device};
  });
  return best;
}

// Nodes in one state share a verdict, which holds until the weights change.
std::span<const float> WasteGauge::falls(const Snapshot& view, const Resources& needs,
                                         const Bitmap& slots) {
  bind(view, needs);
  falls_.assign(count_bits(slots), 0);
  if (workload_.sizes.empty()) return falls_;
  std::uint64_t request = mix(renewals_);
  for (const std::int64_t need : needs_) request = mix(request, need);
  float* next = falls_.data();
  std::array<std::uint64_t, tile_slots> keys;
  for_each_state(slots, [&](std::span<const State> states) {
    for (std::size_t i = 0; i < states.size(); ++i) {
      keys[i] = mix(request + states[i].hash(resources_.size()));
      __builtin_prefetch(&memos_[keys[i] & (memos_.size() - 1)]);
    }
    for (std::size_t i = 0; i < states.size(); ++i) {
      *next++ = remembered(keys[i], [&] { return judge(states[i]).fall; });
    }
  });
  // A fall is the difference of two larger sums. Their rounding must not tell equal nodes apart, or
  // containers of one size would be scattered.
  constexpr float rounding = 2e-5F;
  const float least = falls_.empty() ? 0 : std::ranges::min(falls_);
  const float as_good = least + (rounding * std::abs(least));
  for (float& fall : falls_) fall = fall <= as_good ? least : fall;
  return falls_;
}

void WasteGauge::choose_device(const Snapshot& view, const Resources& needs, Slot slot,
                               DeviceIndexes& devices) {
  bind(view, needs);
  if (workload_.sizes.empty() || !table::is_share(needs_[0])) return;
  const auto share = devices.find(workload_.resources[0]);
  if (share == devices.end()) return;
  State state{.free = {},
              .devices = resources_[0].devices.get(*view_, slot),
              .model = slot < model_of_.size() ? model_of_[slot] : 0};
  for (std::size_t i = 0; i < resources_.size(); ++i)
    state.free[i] = resources_[i].free.get(*view_, slot);
  share->second = {judge(state).device};
}

}  // namespace berth::engine
