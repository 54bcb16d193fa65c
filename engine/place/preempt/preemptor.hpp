#pragma once

// Finds whom to evict for a placement that does not fit.

#include <berth/answer.hpp>

#include <cstdint>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "docket.hpp"

namespace berth::engine {

// Where a gang goes and whom it evicts, in terms that outlast the snapshot.
struct Warrant {
  std::vector<Step> steps{};
  std::vector<std::string> ids{};  // The victims, in alphabetical order.
  Cost cost{};
};

// One thread's.
class Preemptor {
 public:
  Preemptor(Evaluator& evaluator, Chooser& chooser) : memory_{evaluator, chooser} {}

  struct Refused {
    Refusal why = Refusal::impossible;
    std::vector<Reason> budgets{};  // the strict ones that stood in the way

    // To the failure of the placement without any eviction.
    void add_to(Failure& failure) &&;
  };

  std::variant<Warrant, Refused> find(const Snapshot& view, const Plea& plea);
  // On a table that has changed: whether they may all still go, must, and cost no more.
  bool still_holds(const Snapshot& view, const Plea& plea, const Warrant& warrant);

  [[nodiscard]] const Tenancy& tenancy() const { return memory_.tenancy; }

 private:
  std::optional<Eviction> search(Docket& docket);
  void complete_steps(const Docket& docket, Eviction& eviction);

  PreemptionMemory memory_;
};

}  // namespace berth::engine
