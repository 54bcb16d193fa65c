#pragma once

// Some nodes, as rows of columns.

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "scorer.hpp"

namespace berth::engine {

// It keeps its memory from one reading to the next, and names for as long as no node changes.
class NodeColumns {
 public:
  struct Resource {
    std::string name;
    std::vector<double> free;  // whole units
    std::vector<double> capacity;
  };

  // `serial` differs between tables.
  void read(Evaluator& evaluator, const Snapshot& view, std::uint64_t serial, const Bitmap& slots,
            std::span<const Probe> probes);

  [[nodiscard]] std::size_t size() const { return rows_.size(); }
  [[nodiscard]] const std::string& name(std::size_t row) const { return names_[rows_[row]]; }

  std::vector<Resource> resources;  // every one that the table has, by name
  std::vector<std::vector<std::int64_t>> counts;

 private:
  void read_names(const Snapshot& view, std::uint64_t serial, const Bitmap& slots);
  void read_resources(const Snapshot& view);

  std::vector<Slot> rows_;
  std::vector<std::string> names_;  // by slot
  Bitmap named_;
  std::pair<std::uint64_t, std::uint64_t> named_at_;  // the table, and its stamp of nodes
  CountReader reader_;
};

// For each of `slots`, which are in order.
void read_counts(CountReader& reader, const Snapshot& view, std::span<const Slot> slots,
                 std::vector<std::int64_t>& counts);

}  // namespace berth::engine
