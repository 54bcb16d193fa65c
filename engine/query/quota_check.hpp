#pragma once

// Whether some more containers would be within the quotas. A quota is no test of a node, so it is
// no part of a plan: whatever places containers asks here.

#include <berth/answer.hpp>
#include <berth/request.hpp>

#include <cstddef>
#include <vector>

#include "table/quotas.hpp"

namespace berth::engine {

class QuotaCheck {
 public:
  explicit QuotaCheck(const store::Snapshot& view) : view_(view) {}

  QuotaCheck& add(const Request& request, std::size_t count = 1) {
    if (count > 0 && table::has_quotas(view_)) charge(request, count);
    return *this;
  }

  [[nodiscard]] bool passes() const;
  // Whether a container of the class holds some of what is lacking.
  [[nodiscard]] bool is_relieved_by(store::Ref<table::ClassRecord> of) const;

  // One for each resource of each quota that would be exceeded.
  [[nodiscard]] std::vector<Reason> objections() const;
  // Adds a reason for each that the containers draw on. No node fits if one would be exceeded.
  void add_to(Explanation& explanation) const;

 private:
  struct Charge {
    store::Ref<table::AllowanceRecord> quota;
    table::QuotaLine line;
    table::Wide wanted = 0;

    [[nodiscard]] bool fits() const { return wanted == 0 || line.used + wanted <= line.most; }
  };

  void charge(const Request& request, std::size_t count);
  [[nodiscard]] Reason reason_for(const Charge& charge) const;

  const store::Snapshot& view_;
  std::vector<Charge> charges_;
};

}  // namespace berth::engine
