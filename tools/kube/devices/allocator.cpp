#include "allocator.hpp"

#include <fmt/core.h>

#include <utility>

#include "text.hpp"

namespace berth::kube {
namespace {

using enum Verdict::Answer;

constexpr std::size_t most_devices = 32;  // The API server lets one claim have so many.
constexpr std::size_t most_picks = 10'000;
// Selectors and devices come and go, so what is kept starts afresh at these sizes.
constexpr std::size_t most_selectors = 256;
constexpr std::size_t most_verdicts = 200'000;

std::string cel_unknown(const Error& past_berth) {
  const std::string_view message = past_berth.what();
  return "the CEL (" + std::string(message.substr(0, message.find('\n'))) + ')';
}

// A candidate is a device that some want may have.
struct Candidate {
  const ResourceSlice* slice = nullptr;
  const Device* device = nullptr;
  std::vector<Verdict> verdicts{};                 // There is one for each want.
  std::vector<std::optional<Attribute>> values{};  // There is one for each constraint.
  std::uint64_t users = 0;                         // Each claim that has picked it sets its bit.

  // If the search fails with one of two such devices, it would with the other.
  [[nodiscard]] bool is_like(const Candidate& other) const {
    return users == other.users && verdicts == other.verdicts && values == other.values;
  }
};

Verdict verdict_of(const Want& want, const Device& device) {
  Verdict verdict{yes};
  for (const auto& selector : want.selectors) {
    if (verdict.answer == yes) verdict = selector->verdict_on(device);
  }
  if (verdict.answer == no || device.unknown.empty()) return verdict;
  return {unknown, fmt::format("{} of a device of {}", device.unknown, quote(device.driver))};
}

class Allocator {
 public:
  Allocator(const Demand& demand, const Supply& supply)
      : demand_(demand), wants_(demand.wants), supply_(supply), sizes_(demand.claims.size()) {
    for (const Want& want : wants_)
      counts_.push_back(want.request->takes_all ? 0 : want.request->count);
  }

  Allocated run() {
    for (const ResourceSlice* slice : supply_.slices) {
      for (const Device& device : slice->devices) consider(*slice, device);
    }
    if (!serve(0) || has_stopped_) return {.verdict = failure_};
    Allocated made{.verdict = {yes}};
    for (std::size_t claim = 0; claim < sizes_.size(); ++claim)
      made.allocations[demand_.claims[claim]->key] = allocation_of(claim);
    return made;
  }

 private:
  void stop(Verdict why) {
    if (!std::exchange(has_stopped_, true)) failure_ = std::move(why);
  }

  void stop_at_error(std::size_t want, const Verdict& verdict) {
    stop({error, fmt::format("a selector of the request {} fails: {}",
                             quote(wants_[want].request->name), verdict.cause)});
  }

  // A want for all devices counts them here. One that it cannot have spoils the count.
  Verdict weigh(std::size_t index, const Device& device) {
    const Want& want = wants_[index];
    const auto bars_it = [&](const DeviceTaintRule* rule) { return rule->bars(device); };
    const bool is_free =
        (want.request->is_admin || !supply_.is_taken(device, *demand_.claims[want.claim])) &&
        std::ranges::none_of(supply_.taints, bars_it);
    if (!is_free && !want.request->takes_all) return {};
    Verdict verdict = verdict_of(want, device);
    if (verdict.answer == unknown && !has_stopped_) failure_ = verdict;
    if (!want.request->takes_all || verdict.answer == no) return verdict;
    if (verdict.answer == error) stop_at_error(index, verdict);
    if (!supply_.is_complete) stop({no, "a pool lacks some of its slices"});
    counts_[index] += is_free && verdict.answer == yes ? 1 : most_devices + 1;
    return verdict;
  }

  void consider(const ResourceSlice& slice, const Device& device) {
    Candidate candidate{&slice, &device};
    for (std::size_t i = 0; i < wants_.size(); ++i) candidate.verdicts.push_back(weigh(i, device));
    if (std::ranges::count(candidate.verdicts, no, &Verdict::answer) == std::ssize(wants_)) return;
    if (!ids_.insert(device.id).second) stop({no, "a pool has one device twice"});
    for (const std::string& name : demand_.attributes) {
      const Attribute* value = find_in(device.attributes, name);
      candidate.values.push_back(value == nullptr ? std::nullopt : std::optional(*value));
    }
    candidates_.push_back(std::move(candidate));
  }

  // Serves the request that starts at this want, and all that follow.
  bool serve(std::size_t first) {
    if (first == wants_.size()) return true;
    for (std::size_t i = first; i < wants_[first].next; ++i) {
      const bool may_fit = counts_[i] > 0 && counts_[i] <= most_devices - sizes_[wants_[i].claim];
      if (may_fit && pick(i, counts_[i], 0)) return true;
    }
    return false;
  }

  [[nodiscard]] bool meets_constraints(const Want& want, const Candidate& candidate) const {
    return std::ranges::all_of(want.constraints, [&](std::size_t constraint) {
      const auto earlier = std::ranges::find_if(picks_, [&](const auto& each) {
        return std::ranges::count(each.first->constraints, constraint) > 0;
      });
      const auto& value = candidate.values[constraint];
      return value && (earlier == picks_.end() || earlier->second->values[constraint] == value);
    });
  }

  // Picks so many more for the want, from this candidate on, and then serves the later requests.
  bool pick(std::size_t index, std::size_t left, std::size_t from) {
    const Want& want = wants_[index];
    if (left == 0) return serve(want.next);
    const std::uint64_t bit = std::uint64_t{1} << want.claim;
    std::vector<const Candidate*> failed;
    for (std::size_t i = from; i < candidates_.size() && !has_stopped_; ++i) {
      Candidate& candidate = candidates_[i];
      if ((want.request->is_admin ? candidate.users & bit : candidate.users) != 0) continue;
      const Verdict& verdict = candidate.verdicts[index];
      if (verdict.answer == error) stop_at_error(index, verdict);
      const auto is_alike = [&](const Candidate* other) { return candidate.is_like(*other); };
      if (verdict.answer != yes || !meets_constraints(want, candidate) ||
          std::ranges::any_of(failed, is_alike))
        continue;
      if (++picks_made_ > most_picks)
        stop({unknown, fmt::format("a choice of devices that takes over {} tries", most_picks)});
      candidate.users ^= bit;
      ++sizes_[want.claim];
      picks_.emplace_back(&want, &candidate);
      if (pick(index, left - 1, i + 1)) return true;
      picks_.pop_back();
      --sizes_[want.claim];
      candidate.users ^= bit;
      if (want.request->takes_all) break;
      failed.push_back(&candidate);
    }
    return false;
  }

  // The nodes are those that reach every device.
  [[nodiscard]] SharedAllocation allocation_of(std::size_t claim) const {
    DeviceAllocation made;
    std::set<const Want*> served;
    Requirements term;
    for (const auto& [want, candidate] : picks_) {
      if (want->claim != claim) continue;
      served.insert(want);
      made.devices.push_back({want->request->name, candidate->device->id, want->request->is_admin});
      for (const Requirement& each : candidate->slice->nodes.at(0)) {
        if (std::ranges::count(term, each) == 0) term.push_back(each);
      }
    }
    const auto local = std::ranges::find_if(term, [](const Requirement& each) {
      return each.is_field && each.test == Requirement::Test::in;
    });
    made.nodes = {local == term.end() ? term : Requirements{*local}};
    made.config = config_of(*demand_.claims[claim], served);
    return std::make_shared<const DeviceAllocation>(std::move(made));
  }

  // The classes' parameters come first, so that the claim's own override them.
  static std::vector<DeviceConfig> config_of(const ResourceClaim& claim,
                                             const std::set<const Want*>& served) {
    std::vector<DeviceConfig> config;
    std::map<const DeviceConfig*, std::size_t> positions;
    for (const Want* want : served) {
      for (const DeviceConfig& each : want->device_class->config) {
        const auto [entry, is_new] = positions.try_emplace(&each, config.size());
        if (is_new) config.push_back({.opaque = each.opaque, .is_from_class = true});
        config[entry->second].requests.push_back(want->request->name);
      }
    }
    for (const DeviceConfig& each : claim.spec.config) {
      const auto is_for = [&](const Want* want) { return want->request->is_among(each.requests); };
      if (each.requests.empty() || std::ranges::any_of(served, is_for)) config.push_back(each);
    }
    return config;
  }

  const Demand& demand_;
  const std::vector<Want>& wants_;
  const Supply& supply_;
  std::vector<Candidate> candidates_;
  std::set<std::string_view> ids_;
  std::vector<std::size_t> counts_;  // Each want needs so many devices.
  std::vector<std::size_t> sizes_;   // Each claim has picked so many.
  std::vector<std::pair<const Want*, const Candidate*>> picks_;
  std::size_t picks_made_ = 0;
  Verdict failure_{no, "no free devices suit its claims"};
  bool has_stopped_ = false;
};

}  // namespace

DeviceSelector::DeviceSelector(const std::string& expression) {
  try {
    program_ = cel::compile(expression);
  } catch (const Error& past_berth) {
    unknown_ = cel_unknown(past_berth);
  }
}

Verdict DeviceSelector::verdict_on(const Device& device) {
  if (verdicts_.size() >= most_verdicts) verdicts_.clear();
  const auto [entry, is_new] = verdicts_.try_emplace(device.fingerprint);
  if (!is_new) return entry->second;
  try {
    const cel::Value value = program_(device);
    if (const auto* fault = std::get_if<cel::Fault>(&value))
      return entry->second = {error, fault->message};
    return entry->second = {std::get<bool>(value) ? yes : no};
  } catch (const Error& past_berth) {
    return entry->second = {Verdict::Answer::unknown, cel_unknown(past_berth)};
  }
}

std::shared_ptr<DeviceSelector> selector_for(const std::string& expression, SelectorCache& cache) {
  if (const auto* known = find_in(cache, expression)) return *known;
  if (cache.size() >= most_selectors) cache.clear();
  return cache[expression] = std::make_shared<DeviceSelector>(expression);
}

Allocated allocate(const Demand& demand, const Supply& supply) {
  return Allocator(demand, supply).run();
}

}  // namespace berth::kube
