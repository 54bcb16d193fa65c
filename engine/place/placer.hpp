#pragma once

// A placement: finds nodes for a gang, and makes all its allocations or none.

#include <berth/answer.hpp>
#include <berth/request.hpp>

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "chooser.hpp"
#include "committer.hpp"
#include "gang.hpp"
#include "preempt/preemptor.hpp"
#include "sizing.hpp"
#include "store/draft.hpp"
#include "table/shared_table.hpp"

namespace berth::engine {

using IdSet = std::unordered_set<std::string_view>;

// One thread's.
class Placer {
 public:
  Placer(Runner& runner, std::uint64_t seed, std::size_t budget)
      : evaluator_(runner.evaluator()),
        chooser_(runner, seed),
        preemptor_(evaluator_, chooser_),
        budget_(budget) {}

  Outcome place(table::SharedTable& table, std::span<const Want> wants,
                const PlaceOptions& options);

  [[nodiscard]] Chooser& chooser() { return chooser_; }
  [[nodiscard]] const Preemptor& preemptor() const { return preemptor_; }

 private:
  struct Order {
    std::span<const Want> wants;
    const PlaceOptions& options;
    std::size_t containers;
    IdSet ids;  // that the members ask for
    const Committer& committer;

    [[nodiscard]] bool is_one_container() const {
      return wants.size() == 1 && containers == 1 && wants[0].spare == 0 &&
             options.within.empty() && options.compact.empty();
    }
    [[nodiscard]] bool may_preempt() const { return options.preempt || !options.may_evict.empty(); }
  };

  std::optional<Outcome> decide(const Snapshot& view, const Order& order);
  std::optional<Failure> find_nodes(const Snapshot& view, const Order& order);
  std::optional<Failure> find_room(const Snapshot& view, const Order& order);
  bool find_one_node(const Snapshot& view, const Order& order);
  Failure refusal(const Snapshot& view, const Order& order);
  [[nodiscard]] std::size_t budget_for(const Order& order) const;

  std::optional<Outcome> commit(store::Transaction& transaction, const Order& order, bool recheck);
  bool may_still_evict(const Snapshot& view, const Order& order);
  bool add_all(store::Transaction& transaction, const Order& order, bool recheck, Outcome& outcome);
  bool still_passes(const Snapshot& view, const Want& want, Slot slot);
  bool is_still_within(const Snapshot& view, const Order& order) const;
  [[nodiscard]] std::vector<Allocation> allocations(const Snapshot& view, const Order& order,
                                                    std::span<const std::string> evicted) const;

  Evaluator& evaluator_;
  Chooser chooser_;
  Preemptor preemptor_;
  std::size_t budget_;
  store::Draft after_evict_;
  store::Draft draft_;
  Binding binding_;

  // What the last search found.
  std::vector<Step> steps_;
  Warrant warrant_;
};

// An id that no allocation has, that is not reserved, and that this version gives to no other
// `number`.
std::string fresh_id(const Snapshot& view, std::size_t number, const IdSet& reserved = {});

}  // namespace berth::engine
