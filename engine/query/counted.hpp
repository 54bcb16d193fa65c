#pragma once

// The containers that one term counts, one by one.

#include <algorithm>
#include <span>
#include <vector>

#include "plan.hpp"
#include "table/selection.hpp"

namespace berth::engine {

class Counted {
 public:
  using Class = store::Ref<table::ClassRecord>;

  // The probe counts containers. It and the snapshot outlive this.
  Counted(const Snapshot& view, const Probe& probe)
      : leaves_some_out_(probe.selections.size() > 1) {
    all_.bind(view, probe.selections[0]);
    if (leaves_some_out_) left_out_.bind(view, probe.selections[1]);
  }

  bool has(Class of) { return all_.matches(of) && !is_left_out(of); }

  std::vector<Class> classes() {
    const auto found = all_.find();
    std::vector<Class> kept(found.begin(), found.end());
    std::erase_if(kept, [&](Class of) { return is_left_out(of); });
    return kept;
  }

  std::uint64_t size() { return all_.count() - (leaves_some_out_ ? left_out_.count() : 0); }

 private:
  bool is_left_out(Class of) { return leaves_some_out_ && left_out_.matches(of); }

  table::ClassFinder all_;
  table::ClassFinder left_out_;
  bool leaves_some_out_;
};

}  // namespace berth::engine
