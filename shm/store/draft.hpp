#pragma once

// Private changes on top of a snapshot, a copied page at a time. A Transaction on a draft runs the
// same code as a real one, with no lock and no effect: this is how a search tries things out.

#include <vector>

#include "layout.hpp"
#include "snapshot.hpp"

namespace berth::store {

class Draft {
 public:
  using Mark = std::size_t;

  // Forgets every change, and keeps its memory for the next use. `base` may be another draft,
  // which must not change while this one is in use.
  void reset(const Snapshot& base);

  void read(Offset offset, std::byte* copy, std::size_t bytes) const;
  void write(Offset offset, const std::byte* source, std::size_t bytes);

  // Whether the draft has a page of its own for any of these bytes.
  [[nodiscard]] bool has_copied(Offset offset, std::size_t bytes) const;
  [[nodiscard]] const Snapshot& base() const { return base_; }
  [[nodiscard]] std::uint64_t lineage() const { return lineage_; }
  // Returns a number that no other call in this process returns. Its top bit is set.
  static std::uint64_t unique_number();

  [[nodiscard]] Mark mark() const { return undo_.size(); }
  // Takes back every write since the mark.
  void undo_to(Mark mark);
  // Frees the memory that undoing would need. No earlier mark may be used again.
  void forget_marks() { undo_.clear(); }

 private:
  using Page = std::array<Word, page_bytes / word_bytes>;

  struct Slot {
    std::uint32_t page = 0;  // its number in the heap; page 0 holds stamps, so that means empty
    std::uint32_t copy = 0;  // index in pages_
  };

  struct Undo {
    std::uint32_t copy;
    std::uint32_t word;
    Word old_value;
  };

  [[nodiscard]] std::size_t slot_for(std::uint32_t page) const;
  std::uint32_t copy_of(std::uint32_t page);
  void read_base_page(std::uint32_t page, Page& bytes) const;

  Snapshot base_{nullptr, 0};
  std::vector<Slot> slots_;  // open addressing, at most a quarter full
  std::vector<Page> pages_;
  std::vector<Undo> undo_;
  std::uint64_t lineage_ = 0;
};

}  // namespace berth::store
