#pragma once

// Reads and writes of the heap that take effect together or not at all.

#include "address.hpp"
#include "draft.hpp"
#include "segment.hpp"
#include "snapshot.hpp"

namespace berth::store {

class Transaction : public Snapshot {
 public:
  // Begins a real transaction, for the holder of the writer lock. `events` is working memory.
  Transaction(const Segment& segment, std::string& events);
  // An unjournalled transaction fills a segment that nobody else can see yet. It has no limit of
  // size, and cannot be undone.
  struct Unjournalled {};
  Transaction(const Segment& segment, std::string& events, Unjournalled);
  // Begins a transaction that changes only the draft, and refuses to commit or abort.
  explicit Transaction(Draft& draft);
  // Begins a rehearsal: a transaction on a draft that logs its events and can read the segment's.
  Transaction(Draft& draft, const Segment& segment, std::string& events);
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;
  // Undoes what was not committed.
  ~Transaction();

  // This get() is shorter than a snapshot's, since there is no other writer to look out for.
  template <Storable T>
  [[nodiscard, gnu::always_inline]] T get(At<T> at) const {
    if (at.offset + sizeof(T) > quiet_bytes_) [[unlikely]] {
      return get_with_care(at);
    }
    T value;
    std::memcpy(&value, memory_.heap + at.offset, sizeof value);
    return value;
  }

  template <Storable T>
  [[nodiscard, gnu::always_inline]] T get(Ref<T> ref) const {
    return get(ref.at());
  }

  template <Storable T>
  void set(At<T> at, const std::type_identity_t<T>& value) {
    if constexpr (sizeof(T) <= word_bytes) {
      if ((at.offset % word_bytes) + sizeof(T) <= word_bytes) {
        Word bits = 0;
        std::memcpy(&bits, &value, sizeof value);
        return write_within_word(at.offset, bits, sizeof value);
      }
    }
    if constexpr (sizeof(T) % word_bytes == 0) {
      if (at.offset % word_bytes == 0 && draft_ == nullptr) {
        return write_words(at.offset, reinterpret_cast<const std::byte*>(&value),
                           sizeof value / word_bytes);
      }
    }
    write(at.offset, &value, sizeof value);
  }

  // Returns the new value.
  template <std::integral T>
  T add(At<T> at, std::int64_t delta) {
    const auto value = static_cast<T>(get(at) + static_cast<T>(delta));
    set(at, value);
    return value;
  }

  // A word that already has its value costs no record. A full journal throws ErrorCode::limit.
  void write(Offset offset, const void* source, std::size_t bytes);
  void zero(Offset offset, std::size_t bytes);

  // Makes sure that the heap has memory up to `end`.
  void back(Offset end);

  // Where to append events, or null if none are logged. A commit with events is a new version.
  [[nodiscard]] std::string* events() { return events_; }
  // Where the committed events are. Only a transaction that logs may ask.
  [[nodiscard]] const Memory& log_memory() const { return segment_->memory(); }
  // The table's version once this transaction commits, if it logs nothing more.
  [[nodiscard]] std::uint64_t pending_version() const;

  // A value to store that no other state of the heap has had there: unlike a counter in the heap,
  // it does not come again after an abort. A draft's are not among any real transaction's.
  [[nodiscard]] std::uint64_t unique_number() const {
    return draft_ == nullptr ? head_ + 1 : Draft::unique_number();
  }
  static constexpr std::uint64_t never_given = ~std::uint64_t{0};

  // How many stores one transaction may make.
  [[nodiscard]] std::uint64_t capacity() const {
    return draft_ == nullptr && journalled_ ? memory_.journal_records : ~std::uint64_t{0};
  }

  // Whether work that can go in steps should end this step.
  [[nodiscard]] bool has_grown_long() const {
    return head_ - start_ >= memory_.journal_records / 16;
  }

  // Whether work that can be left undone should be.
  [[nodiscard]] bool is_half_full() const { return head_ - start_ >= capacity() / 2; }

  // Whether to take fresh memory, which costs no journal, though there is some to use again.
  [[nodiscard]] bool wants_fresh_memory(std::size_t bytes) const;

  // Publishes all that was written, and begins again. Returns the table's version.
  std::uint64_t commit();
  // Undoes all that was written, and begins again.
  void abort();

 private:
  void require_real() const;
  void begin();
  void write_draft(Offset offset, Word bits, std::size_t bytes);
  void write_words(Offset offset, const std::byte* source, std::size_t words);
  void store(Offset offset, Word value);
  void store(const Memory& memory, Offset offset, Word value);

  [[gnu::always_inline]] void write_within_word(Offset offset, Word bits, std::size_t bytes) {
    if (draft_ != nullptr) return write_draft(offset, bits, bytes);
    const Offset word = offset & ~(word_bytes - 1);
    const auto shift = 8 * (offset - word);
    const Word mask = (~Word{0} >> (8 * (word_bytes - bytes))) << shift;
    const Word old_value = *reinterpret_cast<const Word*>(address_of(word, word_bytes));
    const Word value = (old_value & ~mask) | (bits << shift);
    if (value != old_value) store(word, value);
  }

  const Segment* segment_ = nullptr;
  std::string* events_ = nullptr;
  Position start_ = 0;
  Position head_ = 0;
  Position full_at_ = 0;        // the journal has no room for a record there
  Offset never_committed_ = 0;  // from here on there is nothing to undo, and no reader to protect
  bool journalled_ = true;
};

}  // namespace berth::store
