#include "hash_index.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace berth::store {

[[gnu::flatten]] Key::Key(std::string_view key_text)
    : text(key_text), hash(static_cast<std::uint32_t>(XXH3_64bits(text.data(), text.size()))) {}

namespace hash_table {
namespace {

// Half-empty buckets keep chains short: each link followed is a likely cache miss.
constexpr std::uint32_t buckets_per_entry = 2;

std::uint32_t bucket_of(std::uint32_t hash, std::uint32_t bucket_count) {
  const std::uint32_t mask = std::bit_ceil(bucket_count) - 1;
  return (hash & mask) < bucket_count ? hash & mask : hash & (mask >> 1);
}

At<Ref<Entry>> chain(Transaction& transaction, At<HashTable> table, std::uint32_t bucket) {
  return writable(transaction, table[&HashTable::buckets], bucket);
}

// A bucket is split from its parent when it is added, and merges back when it is removed.
std::uint32_t parent_of(std::uint32_t bucket) {
  return bucket - std::bit_floor(bucket);
}

// Moves the entries of `from` that belong in `to` when there are that many buckets.
void move_entries(Transaction& transaction, At<HashTable> table, std::uint32_t from,
                  std::uint32_t to, std::uint32_t bucket_count) {
  const auto target = chain(transaction, table, to);
  auto link = chain(transaction, table, from);
  while (const Ref<Entry> ref = transaction.get(link)) {
    const Entry entry = transaction.get(ref);
    if (bucket_of(entry.hash, bucket_count) != to) {
      link = ref[&Entry::next];
      continue;
    }
    transaction.set(link, entry.next);
    transaction.set(ref[&Entry::next], transaction.get(target));
    transaction.set(target, ref);
  }
}

// Shrinking leaves twice the buckets that growing gives, so that a size which wavers moves none.
void shrink(Transaction& transaction, At<HashTable> table, std::uint32_t size) {
  constexpr std::uint32_t per_chunk = PagedArray<Ref<Entry>>::per_chunk;
  std::uint32_t bucket_count = transaction.get(table[&HashTable::bucket_count]);
  while (bucket_count > std::max(size * 2 * buckets_per_entry, per_chunk)) {
    const std::uint32_t last = --bucket_count;
    move_entries(transaction, table, last, parent_of(last), bucket_count);
    if (last % per_chunk == 0) drop_chunk(transaction, table[&HashTable::buckets], last);
  }
  transaction.set(table[&HashTable::bucket_count], bucket_count);
}

// Most blocks are small enough to put together here, which journals no word twice.
void write_block(Transaction& transaction, Offset block,
                 const std::array<std::string_view, 4>& parts, std::size_t bytes) {
  std::array<char, 256> whole;
  if (bytes > whole.size()) {
    for (const auto part : parts) {
      transaction.write(block, part.data(), part.size());
      block += part.size();
    }
    return;
  }
  char* end = whole.data();
  for (const auto part : parts) end = std::copy(part.begin(), part.end(), end);
  transaction.write(block, whole.data(), bytes);
}

}  // namespace

Ref<Entry> find(const Snapshot& view, At<HashTable> table, std::size_t record_bytes,
                const Key& key) {
  const HashTable shape = view.get(table);
  if (shape.size == 0) return {};
  Ref<Entry> ref = shape.buckets.get(view, bucket_of(key.hash, shape.bucket_count));
  for (std::uint32_t seen = 0; ref; ++seen) {
    if (seen == shape.size) throw_damaged("an index runs in a circle");
    view.prefetch(ref.offset() + record_bytes);
    const Entry entry = view.get(ref);
    if (entry.hash == key.hash && entry.key_bytes == key.text.size() &&
        view.holds_text(ref.offset() + record_bytes, key.text)) {
      break;
    }
    ref = entry.next;
  }
  return ref;
}

void prefetch_record(const Snapshot& view, At<HashTable> table, std::size_t record_bytes,
                     const Key& key) {
  const HashTable shape = view.get(table);
  const Ref<Entry> first = shape.buckets.get(view, bucket_of(key.hash, shape.bucket_count));
  if (first) view.prefetch(first.offset(), record_bytes + key.text.size());
}

void prefetch_buckets(const Snapshot& view, At<HashTable> table, std::span<const Key> keys) {
  const HashTable shape = view.get(table);
  for (const Key& key : keys) shape.buckets.prefetch(view, bucket_of(key.hash, shape.bucket_count));
}

Ref<Entry> insert(Transaction& transaction, At<HashTable> table, const void* record,
                  std::size_t record_bytes, const Key& key, std::string_view payload) {
  const std::uint32_t size = transaction.add(table[&HashTable::size], 1);
  std::uint32_t bucket_count = transaction.get(table[&HashTable::bucket_count]);
  for (; bucket_count < size * buckets_per_entry; ++bucket_count)
    move_entries(transaction, table, parent_of(bucket_count), bucket_count, bucket_count + 1);
  transaction.set(table[&HashTable::bucket_count], bucket_count);

  const auto head = chain(transaction, table, bucket_of(key.hash, bucket_count));
  const Entry entry{.next = transaction.get(head),
                    .hash = key.hash,
                    .key_bytes = static_cast<std::uint32_t>(key.text.size()),
                    .payload_bytes = static_cast<std::uint32_t>(payload.size())};
  const std::string_view start(reinterpret_cast<const char*>(&entry), sizeof entry);
  const std::string_view whole(static_cast<const char*>(record), record_bytes);
  const std::size_t bytes = record_bytes + key.text.size() + payload.size();
  const auto block = Ref<Entry>::to(allocate(transaction, bytes));
  write_block(transaction, block.offset(), {start, whole.substr(sizeof entry), key.text, payload},
              bytes);
  transaction.set(head, block);
  return block;
}

void erase(Transaction& transaction, At<HashTable> table, std::size_t record_bytes,
           Ref<Entry> entry) {
  const Entry erased = transaction.get(entry);
  const std::uint32_t bucket_count = transaction.get(table[&HashTable::bucket_count]);
  auto link = chain(transaction, table, bucket_of(erased.hash, bucket_count));
  for (Ref<Entry> ref = transaction.get(link); ref != entry; ref = transaction.get(link)) {
    if (!ref) throw_damaged("a record is missing from its index");
    link = ref[&Entry::next];
  }
  transaction.set(link, erased.next);
  shrink(transaction, table, transaction.add(table[&HashTable::size], -1));
  deallocate(transaction, entry.offset(), record_bytes + erased.key_bytes + erased.payload_bytes);
}

std::vector<Ref<Entry>> entries(const Snapshot& view, At<HashTable> table) {
  const HashTable shape = view.get(table);
  if (shape.bucket_count > std::uint64_t{shape.buckets.capacity} * shape.buckets.per_chunk) {
    throw_damaged("an index has more buckets than memory");
  }
  std::vector<Ref<Entry>> heads(shape.bucket_count);
  shape.buckets.read(view, 0, heads.size(), heads.data());
  std::vector<Ref<Entry>> found;
  for (std::size_t bucket = 0; bucket < heads.size(); ++bucket) {
    // The records lie anywhere, so the first two of later chains are asked for in good time.
    constexpr std::size_t ahead = 16;
    if (bucket + (2 * ahead) < heads.size()) {
      view.prefetch(heads[bucket + (2 * ahead)].offset());
      if (const auto soon = heads[bucket + ahead])
        view.prefetch(view.get(soon[&Entry::next]).offset());
    }
    for (auto ref = heads[bucket]; ref; ref = view.get(ref[&Entry::next])) {
      if (found.size() == shape.size) throw_damaged("an index has more entries than it counts");
      found.push_back(ref);
    }
  }
  if (found.size() != shape.size) throw_damaged("an index has fewer entries than it counts");
  return found;
}

}  // namespace hash_table
}  // namespace berth::store
