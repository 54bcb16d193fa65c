#pragma once

// What an allocation keeps of the request that it was placed for.

#include <berth/cluster.hpp>
#include <berth/request.hpp>

#include <cstdint>
#include <string>
#include <vector>

#include "memo.hpp"
#include "table/description.hpp"

namespace berth::engine {

Request kept_request(Allocation allocation);

// Gives rules, as a producer wrote them, their stored form. They must parse, since guards and the
// search for violations come from them. It remembers, so that a replica costs no parsing.
class RulesMemo {
 public:
  // Valid until the next call. `levels()` gives the names of the levels. Those that it has given
  // under one `context` are there for as long as that is used.
  template <class Levels>
  const table::Rules& of(const Allocation& allocation, std::uint64_t context,
                         const Levels& levels) {
    if (!table::has_rules(allocation)) return none_;
    fields_.clear();
    table::append_rule_fields(allocation, fields_);
    return known_.get([&] { return compile(allocation, levels()); }, context, allocation.app,
                      fields_);
  }

 private:
  static table::Rules compile(const Allocation& allocation, std::vector<std::string> levels);

  Memo<table::Rules> known_{4 << 20};
  std::string fields_;
  table::Rules none_;
};

}  // namespace berth::engine
