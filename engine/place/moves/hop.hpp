#pragma once

// One container's move, in terms that outlast the snapshot on which it was planned.

#include <berth/answer.hpp>

#include <memory>
#include <optional>

#include "query/evaluator.hpp"
#include "query/query.hpp"
#include "store/transaction.hpp"

namespace berth::engine {

// What the members of a class have in common. The class itself may go when one of them moves.
struct Breed {
  Allocation pattern{};
  table::OwnedDescription description{};
  std::optional<Query> query{};  // once one of them is to move
  std::optional<Reason> bar{};   // why none of them may
};

struct Hop {
  Move move;
  std::shared_ptr<Breed> breed;
  DeviceIndexes devices;
};

// A container between two nodes: released, with all that it takes to add it again.
class Lifted {
 public:
  Lifted(store::Transaction& transaction, store::Ref<table::AllocationRecord> container);

  // Of the scope that it must stay in; nothing if it need not.
  struct Home {
    Scope scope;
    Index domain;
  };
  [[nodiscard]] const std::optional<Home>& home() const { return home_; }
  [[nodiscard]] const std::string& id() const { return id_; }

  store::Ref<table::AllocationRecord> set_down(store::Transaction& transaction, const Breed& breed,
                                               Slot slot, const DeviceIndexes& devices);

 private:
  std::string id_;
  std::optional<Instant> lease_expiry_;
  Allocation payload_;
  std::optional<Home> home_;
};

// Makes the move, and returns the allocation. With `recheck` it is null if the move is no longer
// valid: the transaction is then to be aborted.
store::Ref<table::AllocationRecord> carry_out(Evaluator& evaluator, store::Transaction& transaction,
                                              const Hop& hop, bool recheck);

}  // namespace berth::engine
