#pragma once

// What the searches for victims share, for one placement on one snapshot.

#include <berth/request.hpp>

#include <cstddef>
#include <span>
#include <vector>

#include "licence.hpp"
#include "place/chooser.hpp"
#include "place/domain_search.hpp"
#include "reprieve.hpp"

namespace berth::engine {

// A scheduler's, kept from one placement to the next.
struct PreemptionMemory {
  Evaluator& evaluator;
  Chooser& chooser;
  Tenancy tenancy{};
  store::Draft for_clearing{};
  store::Draft for_search{};
};

// A placement that does not fit. Its queries are refreshed.
struct Plea {
  std::span<const Want> wants;
  const PlaceOptions& options;
  const Closeness& closeness;
  std::size_t search_budget;
};

struct Eviction {
  std::vector<Step> steps;
  Sentence sentence;
};

struct Docket {
  Docket(PreemptionMemory& its_memory, const Snapshot& its_view, const Plea& its_plea)
      : memory(its_memory),
        view(its_view),
        plea(its_plea),
        licence(view, plea.wants, plea.options),
        budgets(view),
        clearing(memory.evaluator, view, memory.tenancy, memory.for_clearing, plea.wants),
        reprieve(Reprieve::of(plea.options.victim_order, view, clearing, budgets)) {}

  PreemptionMemory& memory;
  const Snapshot& view;
  const Plea& plea;
  const Licence licence;
  BudgetCheck budgets;
  Clearing clearing;
  std::unique_ptr<Reprieve> reprieve;
  bool is_in_doubt = false;  // a failure to find victims does not prove that there are none
};

}  // namespace berth::engine
