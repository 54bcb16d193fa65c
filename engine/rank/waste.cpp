#include "waste.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <unordered_map>

#include "mix.hpp"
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

enum SizeRow : std::uint8_t { amount_row, per_amount_row, per_idle_row, first_other_row };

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
  for (std::size_t first = 0; first < slots.size() * 64; first += tile_slots) {
    std::size_t count = 0;
    for_each_bit({&slots[first / 64], tile_words}, [&](Index place) { places[count++] = place; });
    if (count == 0) continue;
    resources_[0].devices.read(*view_, first, tile_slots, devices_.data());
    for (std::size_t i = 0; i < count; ++i) {
      states[i].devices = devices_[places[i]];
      states[i].model = first < model_of_.size() ? model_of_[first + places[i]] : 0;
    }
    for (std::size_t resource = 0; resource < resources_.size(); ++resource) {
      resources_[resource].free.read(*view_, first, tile_slots, amounts.data());
      for (std::size_t i = 0; i < count; ++i) states[i].free[resource] = amounts[places[i]];
    }
    visit(std::span<const State>(states.data(), count));
  }
}

template <class Use>
auto WasteGauge::with_supply(const Amounts& free, const DeviceRoom& devices, const Use& use) const {
  std::array<float, limits::devices> pieces;
  std::array<float, Workload::most_resources> amounts;
  for (std::size_t i = 0; i < resources_.size(); ++i) {
    amounts[i] = narrow(std::max<std::int64_t>(free[i], 0));
  }
  std::size_t count = 0;
  float idle = 0;
  if (devices.free().empty()) pieces[count++] = amounts[0];
  for (const std::int64_t piece : devices.free()) {
    if (piece == table::whole_device) {
      ++idle;
    } else if (piece > 0) {
      pieces[count++] = narrow(piece);
    }
  }
  return use(arithmetic::Supply{.idle = idle,
                                .pieces = {pieces.data(), count},
                                .others = {amounts.data() + 1, resources_.size() - 1}});
}

template <class Work>
float WasteGauge::remembered(std::uint64_t key, const Work& work) {
  Memo& memo = memos_[key & (memos_.size() - 1)];
  const std::uint32_t tag = (key >> 32) | 1;
  if (memo.tag != tag) {
    const float value = work();
    memo = {.tag = tag, .value = value};
  }
  return memo.value;
}

arithmetic::Sizes WasteGauge::sizes() const {
  const auto row = [&](std::size_t number) { return size_table_.data() + (number * size_count_); };
  return {.count = size_count_,
          .amount = row(amount_row),
          .per_amount = row(per_amount_row),
          .per_idle = row(per_idle_row),
          .other_need = row(first_other_row),
          .other_ratio = row(first_other_row + resources_.size() - 1)};
}

void WasteGauge::lay_out_sizes() {
  const std::size_t others = workload_.resources.size() - 1;
  size_count_ = (workload_.sizes.size() + arithmetic::size_group - 1) / arithmetic::size_group *
                arithmetic::size_group;
  size_table_.assign((first_other_row + (2 * others)) * size_count_, 0);
  for (std::size_t i = 0; i < workload_.sizes.size(); ++i) {
    const auto cell = [&](std::size_t row) -> float& {
      return size_table_[(row * size_count_) + i];
    };
    const std::vector<std::int64_t>& size = workload_.sizes[i];
    cell(amount_row) = narrow(size[0]);
    cell(per_amount_row) = nudge / narrow(size[0]);
    cell(per_idle_row) = copies_per_idle_device(size[0]);
    for (std::size_t other = 0; other < others; ++other) {
      if (size[other + 1] == 0) continue;
      cell(first_other_row + other) = narrow(size[other + 1]);
      cell(first_other_row + others + other) = narrow(size[0]) / narrow(size[other + 1]);
    }
  }
}

// Returns, for each model, a bit for each filter that it passes. Model 0 passes none.
std::vector<std::uint64_t> WasteGauge::sort_nodes_into_models() {
  std::vector<std::uint64_t> passed(table::tile_count(*view_) * tile_slots);
  Binding binding;
  Bitmap slots;
  for (std::size_t filter = 0; filter < workload_.filters.size(); ++filter) {
    evaluator_.bind(binding, *view_, workload_.filters[filter]);
    evaluator_.scan(binding, slots);
    for_each_bit(slots, [&](Slot slot) { passed[slot] |= std::uint64_t{1} << filter; });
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
  std::vector<float> rooms(models.size() * size_count_);
  for_each_state(present_nodes(*view_), [&](std::span<const State> states) {
    for (const State& state : states) {
      with_supply(state.free, {*view_, state.devices}, [&](const arithmetic::Supply& supply) {
        arithmetic::kernels->add_room(sizes(), supply, &rooms[state.model * size_count_]);
      });
    }
  });
  weights_.assign(rooms.size(), 0);
  for (const Workload::Shape& shape : workload_.shapes) {
    const auto for_its_models = [&](const auto& visit) {
      for (std::size_t model = 0; model < models.size(); ++model) {
        if (((models[model] >> shape.filter) & 1) != 0) visit((model * size_count_) + shape.size);
      }
    };
    float room = 1;
    for_its_models([&](std::size_t place) { room += rooms[place]; });
    for_its_models(
        [&](std::size_t place) { weights_[place] += static_cast<float>(shape.count) / room; });
  }
}

void WasteGauge::find_resources() {
  resources_.clear();
  for (const auto& name : workload_.resources) resources_.push_back(resource_named(*view_, name));
}

void WasteGauge::renew_if_stale() {
  constexpr std::size_t memos_per_slot = 128;
  constexpr std::size_t most_memos = 1 << 17;
  const std::uint64_t now = table::movements_made(*view_);
  const std::uint64_t then = read_at_.value_or(now);
  // A draft's movements may have been taken back.
  const bool shapes_are_stale = !read_at_ || std::max(now, then) - std::min(now, then) >
                                                 workload_.containers / renewal_divisor;
  if (!shapes_are_stale && nodes_stamp_ == table::nodes_stamp(*view_)) return find_resources();

  read_at_.reset();  // It stays unset until all is consistent, since any read may throw.
  if (shapes_are_stale) workload_ = read_workload(*view_, evaluator_.cache());
  find_resources();
  if (!workload_.sizes.empty()) {
    lay_out_sizes();
    weigh_shapes(sort_nodes_into_models());
    memos_.resize(std::bit_ceil(std::min(model_of_.size() * memos_per_slot, most_memos)));
  }
  ++renewals_;
  nodes_stamp_ = table::nodes_stamp(*view_);
  read_at_ = shapes_are_stale ? now : then;
}

void WasteGauge::bind(const Snapshot& view, const Resources& needs) {
  view_ = &view;
  renew_if_stale();
  needs_ = workload_.size_of(needs);
}

float WasteGauge::worth(const Amounts& free, const DeviceRoom& devices, std::uint32_t model) const {
  return with_supply(free, devices, [&](const arithmetic::Supply& supply) {
    return arithmetic::kernels->worth(sizes(), supply, &weights_[model * size_count_], stranding);
  });
}

WasteGauge::Verdict WasteGauge::judge(const State& state) {
  DeviceRoom devices(*view_, state.devices);
  const float before = remembered(mix(renewals_, state.hash(resources_.size())),
                                  [&] { return worth(state.free, devices, state.model); });
  Amounts left;
  for (std::size_t i = 0; i < needs_.size(); ++i) left[i] = state.free[i] - needs_[i];
  const std::int64_t need = needs_[0];
  if (devices.free().empty() || need == 0 || !table::is_share(need)) {
    devices.take_idle(devices.held_by(need));
    return {.fall = before - worth(left, devices, state.model), .device = 0};
  }
  Verdict best{.fall = std::numeric_limits<float>::max(), .device = 0};
  devices.for_each_unlike_device(need, [&](std::uint32_t device) {
    devices.add({&device, 1}, -need);
    const float fall = before - worth(left, devices, state.model);
    devices.add({&device, 1}, need);
    if (fall < best.fall) best = {.fall = fall, .device = device};
  });
  return best;
}

// Nodes in one state share a verdict, which holds until the weights change.
std::span<const float> WasteGauge::falls(const Bitmap& slots) {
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

void WasteGauge::choose_device(Slot slot, DeviceIndexes& devices) {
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
