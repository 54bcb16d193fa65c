#pragma once

// The baseline: what other schedulers do, as fast as plain C++ does it. Private hash maps with
// interned names, no sharing and no journal; a query walks the expression's tree for each node.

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

  Id tag_id(const std::string& tag) { return intern(tag_ids_, tag); }

  void allocate(const Allocation& allocation);
  void release(const std::string& id);

  // A bit for each node that passes.
  void query(const Expression& expression, std::vector<std::uint64_t>& bits) const;

 private:
  using Names = std::unordered_map<std::string, Id>;

  struct Counts {
    std::unordered_map<Id, int> by_tag;
    std::unordered_map<std::uint64_t, int> by_app_and_tag;
  };

  struct Host {
    Counts counts;
    Counts* rack = nullptr;
  };

  struct Container {
    Id host;
    Id app;
    std::vector<Id> tags;
  };

  static Id intern(Names& names, const std::string& name);
  static bool holds(const Expression& expression, const Host& host);
  void count(const Container& container, int delta);

  Names host_ids_;
  Names app_ids_;
  Names tag_ids_;
  std::vector<Host> hosts_;
  std::unordered_map<std::string, Counts> racks_;
  std::unordered_map<std::string, Container> containers_;
};

// Built on first use.
Walk& walk_of(std::size_t nodes);

}  // namespace berth::perf
