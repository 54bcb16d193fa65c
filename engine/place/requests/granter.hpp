#pragma once

// Grants outstanding requests, in rounds. A round is planned on a draft of a snapshot, outside the
// lock; one transaction then makes its grants in order, for as long as each still holds. After a
// few conflicts the planning itself runs under the lock, so that every caller finishes.

#include <berth/resource_request.hpp>

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "agenda.hpp"
#include "locality.hpp"
#include "store/draft.hpp"
#include "table/shared_table.hpp"

namespace berth::engine {

struct Granted {
  Version version = 0;
  std::vector<Allocation> allocations{};
};

// One thread's.
class Granter {
 public:
  Granter(Evaluator& evaluator, Chooser& chooser)
      : evaluator_(evaluator), chooser_(chooser), locator_(evaluator, chooser) {}

  Granted schedule(table::SharedTable& table, const ScheduleOptions& options);

  // How many times it has looked for a node for a request.
  [[nodiscard]] std::uint64_t searches() const { return searches_; }

 private:
  struct Call {
    table::SharedTable& table;
    const ScheduleOptions& options;
    Agenda& agenda;
    std::size_t limit;
    Granted granted{};
    std::uint32_t conflicts = 0;  // in a row
  };

  // One grant of a round.
  struct Pick {
    const Demand* demand;
    Spot spot;
    std::string rack;
    Allocation allocation;  // but for its id

    [[nodiscard]] std::vector<std::string_view> entries_used() const;
  };

  // A claim that found no node.
  struct Block {
    Claim* claim;
    std::size_t after_picks;
    std::optional<Watch> watch{};  // if no node passes the barrier of its line
    std::optional<Diagnosis> diagnosis{};
  };

  bool run_round(Call& call);
  void plan(const Snapshot& view, const Call& call, std::size_t most);
  void walk(store::Transaction& trial, const Call& call, std::size_t most);
  void note_block(const Snapshot& view, const Agenda& agenda, Claim& claim, bool whole_line);
  store::Ref<table::ClassRecord> pick(store::Transaction& trial, const Demand& demand,
                                      const Spot& spot);
  std::vector<Allocation> commit(store::Transaction& transaction, Call& call, bool recheck);
  bool still_holds(const Snapshot& view, const Pick& pick);
  void remember_blocks(const Call& call, std::size_t picks_in_force);

  Evaluator& evaluator_;
  Chooser& chooser_;
  Locator locator_;
  Agenda agenda_;
  store::Draft draft_;
  std::uint64_t searches_ = 0;

  // The last plan.
  std::vector<Pick> picks_;
  std::vector<Block> blocks_;
  bool saw_job_ = false;  // which may yet be undone without a new version
};

}  // namespace berth::engine
