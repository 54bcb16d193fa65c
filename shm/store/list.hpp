#pragma once

// Doubly linked lists, newest first.

#include "address.hpp"
#include "snapshot.hpp"
#include "transaction.hpp"

namespace berth::store {

// `links_of(item)` says where an item's Neighbours are.
template <class Item, class LinksOf>
void link_first(Transaction& transaction, At<Item> head, Item item, LinksOf links_of) {
  const Item second = transaction.get(head);
  transaction.set(links_of(item), {.previous = {}, .next = second});
  if (second) transaction.set(links_of(second)[&Neighbours<Item>::previous], item);
  transaction.set(head, item);
}

template <class Item, class LinksOf>
void link_out(Transaction& transaction, At<Item> head, Item item, LinksOf links_of) {
  const auto [before, after] = transaction.get(links_of(item));
  transaction.set(before ? links_of(before)[&Neighbours<Item>::next] : head, after);
  if (after) transaction.set(links_of(after)[&Neighbours<Item>::previous], before);
}

template <class Record>
using Links = Neighbours<Ref<Record>>;

// A list of records, which runs through their member `Thread`.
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
    link_first(transaction, head_, record, links_of);
  }

  void remove(Transaction& transaction, Ref<Record> record) const {
    link_out(transaction, head_, record, links_of);
  }

 private:
  static constexpr auto links_of = [](Ref<Record> record) { return record[Thread]; };
  At<Ref<Record>> head_;
};

}  // namespace berth::store
