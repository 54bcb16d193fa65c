#pragma once

// The baseline: what other schedulers do, as fast as plain C++ does it. A query walks the
// expression's tree for each node, over private dense arrays with no sharing and no journal.

#include <berth/cluster.hpp>

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

namespace berth::perf {

class Walk {
 public:
  using Id = std::uint32_t;

  struct Expression {
    enum class Kind : std::uint8_t { on_node, in_rack, all_of, any_of };
    Kind kind = Kind::on_node;
    Id tag = 0;
    int min = 0;
    int max = 0;
    std::vector<Expression> children{};
  };

  // The standard cluster of this size.
  explicit Walk(std::size_t nodes);

  Id tag_id(const std::string& tag);

  void allocate(const Allocation& allocation);
  void release(const std::string& id);

  // A bit for each node that passes.
  void query(const Expression& expression, std::vector<std::uint64_t>& bits) const;

 private:
  using Names = std::unordered_map<std::string, Id>;

  // Of one tag.
  struct Counts {
    std::vector<int> by_node;
    std::vector<int> by_rack;
  };

  struct Container {
    Id host;
    std::vector<Id> tags;
  };

  static Id intern(Names& names, const std::string& name);
  [[nodiscard]] bool holds(const Expression& expression, Id host) const;
  [[nodiscard]] bool group_holds(const Expression& group, Id host) const;
  void count(const Container& container, int delta);

  Names host_ids_;
  Names rack_ids_;
  Names tag_ids_;
  std::vector<Id> rack_of_;
  std::vector<Counts> counts_;
  std::unordered_map<std::string, Container> containers_;
};

// Built on first use.
Walk& walk_of(std::size_t nodes);

}  // namespace berth::perf
