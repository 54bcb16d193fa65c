#pragma once

// What the parts of an audit share: its list of problems, and its ways of reading what may be
// damaged.

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "layout.hpp"

namespace berth::table {

// Stands for an array of counts or amounts: the sum of each times a hash of its index. It is built
// in any order, in constant memory, and arrays that differ all but never have the same one.
class Digest {
 public:
  void add(Index index, std::int64_t amount) {
    std::uint64_t hash = (index + 1ULL) * 0x9e37'79b9'7f4a'7c15;
    hash = (hash ^ (hash >> 31)) * 0xbf58'476d'1ce4'e5b9;
    sum_ += ((hash ^ (hash >> 29)) | 1) * static_cast<std::uint64_t>(amount);
  }
  friend bool operator==(Digest, Digest) = default;

 private:
  std::uint64_t sum_ = 0;
};

// The same for a column.
struct ColumnDigest {
  void add(const Location& location) {
    for (Scope scope = 0; scope < scope_limit; ++scope) {
      if (location[scope] != nowhere) scopes[scope].add(location[scope], 1);
    }
  }

  std::array<Digest, scope_limit> scopes;
};

class Findings {
 protected:
  Findings(const Snapshot& view, std::vector<std::string>& problems)
      : view_(view), problems_(problems) {}

  void report(std::string_view subject, std::string_view problem);

  // Walks a list that may be damaged, and returns its length.
  template <class Record, Links<Record> Record::* Thread, class Visit>
  std::size_t walk(store::List<Record, Thread> list, const Visit& visit) {
    std::size_t length = 0;
    Ref<Record> previous;
    list.for_each(view_, [&](Ref<Record> record) {
      if (view_.get(record[Thread]).previous != previous) store::throw_damaged("a list is broken");
      previous = record;
      ++length;
      visit(record);
    });
    return length;
  }

  // Calls `visit(first index, elements)` for each chunk that has memory.
  template <class T, class Visit>
  void for_each_chunk(const PagedArray<T>& array, const Visit& visit) const {
    std::array<T, PagedArray<T>::per_chunk> elements;
    for (std::size_t first = 0; first < array.capacity * elements.size();
         first += elements.size()) {
      if (!array.chunk_of(view_, first)) continue;
      array.read(view_, first, elements.size(), elements.data());
      visit(first, elements);
    }
  }

  // Whether the cells have the counts that were digested, by every way of reading them.
  [[nodiscard]] bool has_counts(Cells cells, Digest expected) const;
  void check_counts(std::string_view subject, const std::array<Cells, scope_limit>& cells,
                    const ColumnDigest& expected);

  const Snapshot& view_;

 private:
  std::vector<std::string>& problems_;
};

}  // namespace berth::table
