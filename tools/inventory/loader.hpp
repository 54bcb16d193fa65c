#pragma once

#include <berth/table.hpp>

#include <cstddef>
#include <span>

#include "inventory.hpp"

namespace berth::inventory {

struct Loaded {
  Version version = 0;
  std::size_t nodes = 0;  // each counted once, however many files list it
  std::size_t added = 0;  // of those
};

// Applies the inventories in order, a few hundred nodes to a transaction, so that other writers
// are never kept waiting for long. Before the first, it checks what each node will add up to.
Loaded load(const Table& table, std::span<const Inventory> inventories);

}  // namespace berth::inventory
