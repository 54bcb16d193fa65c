#include "allowances.hpp"

#include <algorithm>

#include "policy_stamps.hpp"

namespace berth::table {

std::vector<Ref<AllowanceRecord>> AllowanceIndex::by_name(const Snapshot& view) const {
  return records_.in_order_of_key(view);
}

Ref<AllowanceRecord> AllowanceIndex::insert(Transaction& transaction, std::string_view name,
                                            std::string_view payload,
                                            std::vector<std::string> shelves) const {
  const std::string key = emptiest_shelf(transaction, shelves_, std::move(shelves));
  AllowanceRecord record;
  record.shelf = shelves_.find_or_insert(transaction, key);
  const auto added = records_.insert(transaction, name, record, payload);
  list_of(record.shelf).push(transaction, added);
  transaction.add(record.shelf[&AllowanceShelf::size], 1);
  return added;
}

void AllowanceIndex::erase(Transaction& transaction, Ref<AllowanceRecord> record) const {
  const auto shelf = transaction.get(record[&AllowanceRecord::shelf]);
  list_of(shelf).remove(transaction, record);
  if (transaction.add(shelf[&AllowanceShelf::size], -1) == 0) shelves_.erase(transaction, shelf);
  records_.erase(transaction, record);
}

bool AllowanceIndex::can_find(const Snapshot& view, Ref<AllowanceRecord> record,
                              const std::vector<std::string>& shelves) const {
  const AllowanceRecord stored = view.get(record);
  const auto is_its_shelf = [&](const std::string& key) {
    return stored.shelf && shelves_.find(view, key) == stored.shelf;
  };
  if (find(view, key_of(view, record)) != record || std::ranges::none_of(shelves, is_its_shelf)) {
    return false;
  }
  const List list = list_of(stored.shelf);
  const auto before = stored.on_shelf.previous;
  return (before ? list.next(view, before) : list.first(view)) == record;
}

}  // namespace berth::table
