#pragma once

// Doubly linked lists threaded through records, newest first.

#include <utility>

#include "address.hpp"
#include "snapshot.hpp"
#include "transaction.hpp"

namespace berth::store {

template <class Record>
struct Links {
  Ref<Record> previous;
  Ref<Record> next;
};

// `Thread` is the member of Record that this list runs through.
template <class Record, Links<Record> Record::* Thread>
class List {
 public:
  explicit List(At<Ref<Record>> head) : head_(head) {}

  [[nodiscard]] Ref<Record> first(const Snapshot& view) const { return view.get(head_); }

  [[nodiscard]] static Ref<Record> next(const Snapshot& view, Ref<Record> record) {
    return view.get(record[Thread][&Links<Record>::next]);
  }

  // `visit` may remove the record that it is given.
  template <class Visit>
  void for_each(const Snapshot& view, const Visit& visit) const {
    for (Ref<Record> record = first(view); record;)
      visit(std::exchange(record, next(view, record)));
  }

  void push(Transaction& transaction, Ref<Record> record) const {
    const Ref<Record> second = first(transaction);
    transaction.set(record[Thread], {.previous = {}, .next = second});
    if (second) transaction.set(second[Thread][&Links<Record>::previous], record);
    transaction.set(head_, record);
  }

  void remove(Transaction& transaction, Ref<Record> record) const {
    const auto [before, after] = transaction.get(record[Thread]);
    transaction.set(before ? before[Thread][&Links<Record>::next] : head_, after);
    if (after) transaction.set(after[Thread][&Links<Record>::previous], before);
  }

 private:
  At<Ref<Record>> head_;
};

}  // namespace berth::store
