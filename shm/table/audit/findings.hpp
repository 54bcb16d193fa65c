#pragma once

// The parts of an audit share a list of problems, and ways of reading what may be damaged.

#include "mix.hpp"
#include "table/index/cells.hpp"
#include "text.hpp"

namespace berth::table {

// A digest stands for an array of counts or amounts: it sums each times a hash of its index. It is
// built in any order, in constant memory, and arrays that differ almost never share one.
class Digest {
 public:
  void add(Index index, std::int64_t amount) {
    sum_ += (mix(index) | 1) * static_cast<std::uint64_t>(amount);
  }
  friend bool operator==(Digest, Digest) = default;

 private:
  std::uint64_t sum_ = 0;
};

// A column has a digest for each scope.
struct ColumnDigest {
  void add(const Location& location) {
    for (Scope scope = 0; scope < scope_limit; ++scope) {
      if (location[scope] != nowhere) scopes[scope].add(location[scope], 1);
    }
  }

  std::array<Digest, scope_limit> scopes;
};

class Findings {
 public:
  Findings(const Snapshot& view, std::vector<std::string>& problems)
      : view_(view), problems_(problems) {}

 protected:
  void report(std::string_view subject, std::string_view problem) {
    constexpr std::size_t most_problems = 100;
    if (problems_.size() < most_problems)
      problems_.push_back(concatenated({subject, " ", problem}));
  }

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

  // Returns whether the cells have the counts that were digested, by every way of reading them.
  [[nodiscard]] bool has_counts(Cells cells, Digest expected) const {
    Digest scanned;
    std::size_t size = 0;
    bool sound = true;
    for_each_count(view_, cells, [&](Index index, std::uint32_t count) {
      scanned.add(index, count);
      ++size;
      sound = sound && count != 0 && count_at(view_, cells, index) == count;
    });
    if (is_paged(cells)) {
      std::size_t bytes_set = 0;
      for_each_chunk(view_.get(paged_part(cells)).low, [&](std::size_t, const auto& low) {
        bytes_set += low.size() - std::count(low.begin(), low.end(), 0);
      });
      sound = sound && bytes_set == size;
    }
    return sound && scanned == expected && size == cells.size;
  }

  void check_counts(std::string_view subject, const std::array<Cells, scope_limit>& cells,
                    const ColumnDigest& expected) {
    for (Scope scope = 0; scope < scope_limit; ++scope) {
      if (has_counts(cells[scope], expected.scopes[scope])) continue;
      report(subject, scope == node_scope ? "has wrong counts on nodes"
                                          : "has wrong counts in racks or levels");
    }
  }

  const Snapshot& view_;

 private:
  std::vector<std::string>& problems_;
};

// This part of the audit recomputes, from each allocation's description and node, the classes'
// members and links, the terms, their shelves and their columns.
void audit_classes(const Snapshot& view, std::vector<std::string>& problems);

}  // namespace berth::table
