// A budget's payload is its fields, and then the key of a guard.

#include "budgets.hpp"

#include "apps.hpp"
#include "change_log.hpp"
#include "classes.hpp"
#include "codec.hpp"
#include "names.hpp"

namespace berth::table {

void put_budget(Transaction& transaction, const StoredBudget& stored) {
  const auto& [budget, covered] = stored;
  check_name("the budget's name", budget.name);
  check_utf8("the target", budget.target);
  const std::string payload = encode(only<part::value>(budget), guard_key(covered));
  const auto replaced = budget_index().find(transaction, budget.name);
  if (replaced) {
    if (payload_of(transaction, replaced) == payload) return;
    budget_index().erase(transaction, replaced);
  }
  budget_index().insert(transaction, budget.name, payload, guard_shelf_keys(covered));
  log_put(transaction, budget);
}

void remove_budget(Transaction& transaction, std::string_view name) {
  const auto record = budget_index().find(transaction, name);
  if (!record) return;
  budget_index().erase(transaction, record);
  log_removal(transaction, Budget{std::string(name)});
}

StoredBudget read_budget(const Snapshot& view, Ref<AllowanceRecord> record) {
  Budget budget{.name = key_of(view, record)};
  std::string covered;
  Decoder(payload_of(view, record)).take(only<part::value>(budget), covered);
  if (covered.empty()) store::throw_damaged("a budget covers nothing");
  return {std::move(budget), guard_from_key(covered)};
}

std::vector<Ref<AllowanceRecord>> budgets_over(const Snapshot& view, Ref<ClassRecord> of) {
  const auto facts = decode<part::facts>(Allocation(), ClassKey(key_of(view, of)).facts);
  const auto tags = app_tags(view, view.get(of[&ClassRecord::app]));
  const Newcomer container{facts.app, tags, facts.tags, facts.labels};
  std::vector<Ref<AllowanceRecord>> found;
  for (const store::Key shelf : guard_shelves(container)) {
    budget_index().for_each_on(view, shelf, [&](Ref<AllowanceRecord> each) {
      if (binds(read_budget(view, each).covered, container)) found.push_back(each);
    });
  }
  return found;
}

std::vector<std::string> unsound_budgets(const Snapshot& view) {
  std::vector<std::string> names;
  for (const auto record : budget_index().by_name(view)) {
    const auto [budget, covered] = read_budget(view, record);
    if (!budget_index().can_find(view, record, guard_shelf_keys(covered))) {
      names.push_back(budget.name);
    }
  }
  return names;
}

}  // namespace berth::table
