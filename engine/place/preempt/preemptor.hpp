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

// A decision, in terms that outlast its snapshot.
struct Warrant {
  std::vector<std::string> ids{};  // in order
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

  // If it finds victims, `steps` become the gang's.
  std::variant<Warrant, Refused> find(const Snapshot& view, const Plea& plea,
                                      std::vector<Step>& steps);
  // On a table that has changed: whether they may all still go, must, and cost no more.
  bool still_holds(const Snapshot& view, const Plea& plea, std::span<const Step> steps,
                   const Warrant& warrant);

  [[nodiscard]] const Tenancy& tenancy() const { return memory_.tenancy; }

 private:
  std::optional<Eviction> search(Docket& docket);
  void complete_steps(const Docket& docket, Eviction& eviction);

  PreemptionMemory memory_;
};

}  // namespace berth::engine
