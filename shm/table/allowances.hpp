#pragma once

// Quotas and budgets are each found in two ways: by name, and on a shelf that the containers which
// they cover look up. So a table may have any number, and a container pays only for its own.

#include <string>
#include <string_view>
#include <vector>

#include "layout.hpp"

namespace berth::table {

class AllowanceIndex {
 public:
  explicit AllowanceIndex(At<Allowances> at)
      : records_(at[&Allowances::records]), shelves_(at[&Allowances::shelves]) {}

  [[nodiscard]] std::uint32_t size(const Snapshot& view) const { return records_.size(view); }
  [[nodiscard]] Ref<AllowanceRecord> find(const Snapshot& view, std::string_view name) const {
    return records_.find(view, name);
  }
  [[nodiscard]] std::vector<Ref<AllowanceRecord>> by_name(const Snapshot& view) const;

  // The name is not in use. It stands on one of `shelves`.
  Ref<AllowanceRecord> insert(Transaction& transaction, std::string_view name,
                              std::string_view payload, std::vector<std::string> shelves) const;
  void erase(Transaction& transaction, Ref<AllowanceRecord> record) const;

  template <class Visit>
  void for_each_on(const Snapshot& view, store::Key shelf_key, const Visit& visit) const {
    if (const auto shelf = shelves_.find(view, shelf_key)) list_of(shelf).for_each(view, visit);
  }

  // For an audit: whether it can be found by its name, and on one of `shelves`.
  [[nodiscard]] bool can_find(const Snapshot& view, Ref<AllowanceRecord> record,
                              const std::vector<std::string>& shelves) const;

 private:
  using List = store::List<AllowanceRecord, &AllowanceRecord::on_shelf>;
  static List list_of(Ref<AllowanceShelf> shelf) { return List(shelf[&AllowanceShelf::first]); }

  HashIndex<AllowanceRecord> records_;
  HashIndex<AllowanceShelf> shelves_;
};

inline AllowanceIndex quota_index() {
  return AllowanceIndex(root[&Root::quotas]);
}

inline AllowanceIndex budget_index() {
  return AllowanceIndex(root[&Root::budgets]);
}

}  // namespace berth::table
