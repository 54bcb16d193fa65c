#pragma once

// Records that are searched together stand on one shelf, so a table may have any number of them and
// a search pays only for those on the shelves that it looks up. A shelf goes with its last record.

#include "table/layout.hpp"

namespace berth::table {

// Tells the audit whether the link that should lead to the record does.
template <class Record, Links<Record> Record::* Thread>
bool is_listed(const Snapshot& view, store::List<Record, Thread> list, Ref<Record> record) {
  const auto before = view.get(record[Thread]).previous;
  return (before ? list.next(view, before) : list.first(view)) == record;
}

template <class Record>
auto records_on(Ref<Shelf<Record>> shelf) {
  return store::List<Record, &Record::on_shelf>(shelf[&Shelf<Record>::first]);
}

template <class Record>
class Shelves : public HashIndex<Shelf<Record>> {
 public:
  using HashIndex<Shelf<Record>>::HashIndex;

  // Puts the record on one of those shelves, and returns the hash of its key. Choosing the emptiest
  // spreads out records that share a tag, so that a request with that tag does not walk them all.
  std::uint32_t add(Transaction& transaction, Ref<Record> record,
                    const std::vector<std::string>& keys) const {
    const store::Key emptiest = *std::ranges::min_element(keys, {}, [&](const std::string& key) {
      const auto shelf = this->find(transaction, key);
      return shelf ? transaction.get(shelf).size : 0;
    });
    const auto shelf = this->find_or_insert(transaction, emptiest);
    records_on(shelf).push(transaction, record);
    transaction.add(shelf[&Shelf<Record>::size], 1);
    transaction.set(record[&Record::shelf], shelf);
    return emptiest.hash;
  }

  // Returns the hash of the key of the shelf that the record has left.
  std::uint32_t remove(Transaction& transaction, Ref<Record> record) const {
    const auto shelf = transaction.get(record[&Record::shelf]);
    const std::uint32_t hash = hash_of(transaction, shelf);
    records_on(shelf).remove(transaction, record);
    if (transaction.add(shelf[&Shelf<Record>::size], -1) == 0) this->erase(transaction, shelf);
    return hash;
  }

  template <class Visit>
  void for_each_on(const Snapshot& view, store::Key key, const Visit& visit) const {
    if (const auto shelf = this->find(view, key)) records_on(shelf).for_each(view, visit);
  }

  // Tells the audit whether the record can be found on one of those shelves.
  [[nodiscard]] bool holds(const Snapshot& view, Ref<Record> record,
                           const std::vector<std::string>& keys) const {
    const auto shelf = view.get(record[&Record::shelf]);
    const auto is_its_key = [&](const std::string& key) { return this->find(view, key) == shelf; };
    return shelf && std::ranges::any_of(keys, is_its_key) &&
           is_listed(view, records_on(shelf), record);
  }
};

template <class Record, HashTable Root::* Table>
Shelves<Record> shelves_at() {
  return Shelves<Record>(root[Table]);
}

}  // namespace berth::table
