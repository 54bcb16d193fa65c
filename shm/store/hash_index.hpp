#pragma once

// Records found by a key of bytes. The index is chained through the records. It grows and shrinks
// by linear hashing, a few buckets at a time, so that no transaction rehashes all of it.
//
//   a record's block:  the record, which starts with an Entry | key | payload

#include "address.hpp"
#include "lists.hpp"
#include "paged_array.hpp"
#include "snapshot.hpp"
#include "transaction.hpp"

namespace berth::store {

// A key with its hash, which is worth keeping if the key is looked up often.
struct Key {
  Key(std::string_view key_text);
  Key(const std::string& key_text) : Key(std::string_view(key_text)) {}
  Key(std::string_view key_text, std::uint32_t key_hash) : text(key_text), hash(key_hash) {}

  std::string_view text;
  std::uint32_t hash;
};

// A key that owns its text.
class HashedKey {
 public:
  explicit HashedKey(std::string text) : text_(std::move(text)), hash_(Key(text_).hash) {}

  [[nodiscard]] Key get() const { return {text_, hash_}; }
  friend bool operator==(const HashedKey&, const HashedKey&) = default;

 private:
  std::string text_;
  std::uint32_t hash_;
};

struct Entry {
  Ref<Entry> next;
  std::uint32_t hash = 0;
  std::uint32_t key_bytes = 0;
  std::uint32_t payload_bytes = 0;
};

struct HashTable {
  PagedArray<Ref<Entry>> buckets;
  std::uint32_t bucket_count = 0;
  std::uint32_t size = 0;
};

// These functions serve every kind of record, since they need to know only its size.
namespace hash_table {

Ref<Entry> find(const Snapshot& view, At<HashTable> table, std::size_t record_bytes,
                const Key& key);
Ref<Entry> insert(Transaction& transaction, At<HashTable> table, const void* record,
                  std::size_t record_bytes, const Key& key, std::string_view payload);
void erase(Transaction& transaction, At<HashTable> table, std::size_t record_bytes,
           Ref<Entry> entry);
// The entries come in no order.
std::vector<Ref<Entry>> entries(const Snapshot& view, At<HashTable> table);
void prefetch_buckets(const Snapshot& view, At<HashTable> table, std::span<const Key> keys);
void prefetch_record(const Snapshot& view, At<HashTable> table, std::size_t record_bytes,
                     const Key& key);

}  // namespace hash_table

// An index of Records, whose first member is `Entry entry`.
template <class Record>
class HashIndex {
 public:
  explicit constexpr HashIndex(At<HashTable> table) : table_(table) {}

  [[nodiscard]] Ref<Record> find(const Snapshot& view, const Key& key) const {
    return {hash_table::find(view, table_, sizeof(Record), key).word};
  }

  // Before a find, prefetch the bucket if the key is probably absent, and otherwise the record.
  void prefetch_bucket(const Snapshot& view, const Key& key) const {
    prefetch_buckets(view, {&key, 1});
  }
  void prefetch_buckets(const Snapshot& view, std::span<const Key> keys) const {
    hash_table::prefetch_buckets(view, table_, keys);
  }
  void prefetch_record(const Snapshot& view, const Key& key, std::size_t payload_bytes = 0) const {
    hash_table::prefetch_record(view, table_, sizeof(Record) + payload_bytes, key);
  }

  // The key must not be in the index yet. The payload is stored with the key, and cannot change.
  Ref<Record> insert(Transaction& transaction, const Key& key, const Record& record = {},
                     std::string_view payload = {}) const {
    static_assert(Storable<Record> && offsetof(Record, entry) == 0 &&
                  sizeof(Record) % word_bytes == 0);
    return {hash_table::insert(transaction, table_, &record, sizeof record, key, payload).word};
  }

  Ref<Record> find_or_insert(Transaction& transaction, const Key& key) const {
    const auto found = find(transaction, key);
    return found ? found : insert(transaction, key);
  }

  // Erasing a record also frees its block.
  void erase(Transaction& transaction, Ref<Record> record) const {
    hash_table::erase(transaction, table_, sizeof(Record), {record.word});
  }

  [[nodiscard]] std::uint32_t size(const Snapshot& view) const {
    return view.get(table_[&HashTable::size]);
  }

  // The records come in no order.
  [[nodiscard]] std::vector<Ref<Record>> all(const Snapshot& view) const {
    const auto entries = hash_table::entries(view, table_);
    return transformed(entries, [](Ref<Entry> entry) { return Ref<Record>{entry.word}; });
  }

  [[nodiscard]] std::vector<Ref<Record>> in_order_of_key(const Snapshot& view) const {
    using Keyed = std::pair<std::string, Ref<Record>>;
    auto keyed = transformed(all(view), [&](auto each) { return Keyed(key_of(view, each), each); });
    std::ranges::sort(keyed, {}, &Keyed::first);
    return transformed(keyed, &Keyed::second);
  }

 private:
  At<HashTable> table_;
};

template <class Record>
Stored stored_key(const Snapshot& view, Ref<Record> record) {
  return {record.offset() + sizeof(Record), view.get(record[&Record::entry][&Entry::key_bytes])};
}

template <class Record>
Stored stored_payload(const Snapshot& view, Ref<Record> record) {
  const Entry entry = view.get(record[&Record::entry]);
  return {record.offset() + sizeof(Record) + entry.key_bytes, entry.payload_bytes};
}

template <class Record>
std::uint32_t hash_of(const Snapshot& view, Ref<Record> record) {
  return view.get(record[&Record::entry][&Entry::hash]);
}

template <class Record>
std::string key_of(const Snapshot& view, Ref<Record> record) {
  return view.text(stored_key(view, record));
}

template <class Record>
std::string payload_of(const Snapshot& view, Ref<Record> record) {
  return view.text(stored_payload(view, record));
}

}  // namespace berth::store
