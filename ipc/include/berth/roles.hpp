#pragma once

#include <berth/export.hpp>
#include <berth/role_plan.hpp>
#include <berth/table.hpp>

#include <memory>
#include <string_view>

namespace berth::inline BERTH_ABI {

// Roles is a role-group document, read and checked. Copies share it, and so may threads.
//
// Instances stay where they are unless their node no longer suits them. The application's other
// allocations are left alone.
class BERTH_API Roles {
 public:
  // `text` is YAML or JSON. Messages about it begin with `source`, such as its file's name.
  explicit Roles(std::string_view text, std::string_view source = "roles");

  // Returns what apply() would do to this state of the table. It takes no lock.
  [[nodiscard]] RolePlan plan(const Table& table, std::string_view app) const;

  // Plans, and commits the plan in one transaction. What fits is placed even if the rest does not.
  // A repeat changes nothing.
  RolePlan apply(const Table& table, std::string_view app) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace berth::inline BERTH_ABI
