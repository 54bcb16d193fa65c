#pragma once

// One container's move, in terms that outlast the snapshot on which it was planned.

#include <berth/answer.hpp>

#include <memory>
#include <optional>

#include "place/commit.hpp"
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
  std::string from;
  std::shared_ptr<Breed> breed;
  Arrival arrival;

  [[nodiscard]] Move move() const { return {.id = arrival.id, .from = from, .to = arrival.node}; }
  // The decision refers to this, which must outlive it.
  [[nodiscard]] Decision decision() const;
};

// The container as it will arrive on another node, but for that node and its devices.
Arrival arrival_of(const Snapshot& view, store::Ref<table::AllocationRecord> container,
                   Breed& breed);

// The domain that a container must stay in, because its gang was placed `within` one.
struct Home {
  Scope scope;
  Index domain;
};
std::optional<Home> home_of(const Snapshot& view, store::Ref<table::AllocationRecord> container);

}  // namespace berth::engine
