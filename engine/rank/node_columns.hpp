#pragma once

#include "scorer.hpp"

namespace berth::engine {

// Reads some nodes as rows of columns. It reuses its memory, and the names until a node changes.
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

  std::vector<Resource> resources;  // Every resource that the table has, in order of name.
  std::vector<std::vector<std::int64_t>> counts;

 private:
  void read_names(const Snapshot& view, std::uint64_t serial, const Bitmap& slots);
  void read_resources(const Snapshot& view, const Bitmap& slots);

  std::vector<Slot> rows_;
  std::vector<std::string> names_;  // by slot
  Bitmap named_;
  std::pair<std::uint64_t, std::uint64_t> named_at_;  // The table's serial and nodes_stamp.
  CountReader reader_;
};

}  // namespace berth::engine
