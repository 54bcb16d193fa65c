#pragma once

// Word-sized items in no order. The first lies in the bag itself, and the rest in chunks of bounded
// size, so growing never copies. An item stays where it is until a removal moves the last one into
// the gap, so its owner can keep its address; and a removal needs no memory.
//
//   a chunk:  the previous chunk | items

#include <bit>
#include <span>

#include "address.hpp"
#include "arena.hpp"
#include "snapshot.hpp"
#include "transaction.hpp"

namespace berth::store {

// The first `size` items of a bag, the last of which is in `chunk`. It serves as a cursor too.
struct BagEnd {
  Ref<Word> chunk;
  std::uint32_t size = 0;
};

template <class T>
struct Bag {
  static_assert(sizeof(T) == word_bytes);

  T first{};
  BagEnd end;
};

namespace bag {

inline constexpr std::uint32_t largest_chunk_items = 63;

// Where the item with an index above zero lies.
struct Place {
  std::uint32_t in_chunk;  // from 1
  std::uint32_t chunk_words;
};

constexpr Place place_of(std::uint32_t index) {
  if (index <= 7) return {.in_chunk = index, .chunk_words = 8};
  if (index <= 22) return {.in_chunk = index - 7, .chunk_words = 16};
  return {.in_chunk = ((index - 23) % largest_chunk_items) + 1,
          .chunk_words = largest_chunk_items + 1};
}

// Where the last item lies. The bag must not be empty.
template <class T>
At<T> last(At<Bag<T>> bag, BagEnd end) {
  if (end.size == 1) return bag[&Bag<T>::first];
  return At<T>{end.chunk.offset()} + place_of(end.size - 1).in_chunk;
}

inline BagEnd without_last(const Snapshot& view, BagEnd end) {
  --end.size;
  if (end.size > 0 && place_of(end.size).in_chunk == 1) {
    end.chunk = view.get(At<Ref<Word>>{end.chunk.offset()});
  }
  return end;
}

template <class T>
void prefetch_last(const Snapshot& view, At<Bag<T>> bag) {
  const BagEnd end = view.get(bag[&Bag<T>::end]);
  if (end.size > 1) view.prefetch(last(bag, end).offset);
}

template <class T>
Ref<T> push(Transaction& transaction, At<Bag<T>> bag, const T& item) {
  BagEnd end = transaction.get(bag[&Bag<T>::end]);
  if (const Place place = place_of(end.size); place.in_chunk == 1) {
    const Offset chunk = allocate(transaction, place.chunk_words * word_bytes);
    transaction.set(At<Ref<Word>>{chunk}, end.chunk);
    end.chunk = Ref<Word>::to(chunk);
  }
  ++end.size;
  transaction.set(bag[&Bag<T>::end], end);
  const At<T> at = last(bag, end);
  transaction.set(at, item);
  return Ref<T>::to(at.offset);
}

// Returns the item that has moved to `item`, if one has.
template <class T>
std::optional<T> remove(Transaction& transaction, At<Bag<T>> bag, Ref<T> item) {
  const BagEnd end = transaction.get(bag[&Bag<T>::end]);
  if (end.size == 0) throw_damaged("a list lacks its member");
  std::optional<T> moved;
  if (const At<T> source = last(bag, end); source.offset != item.offset()) {
    moved = transaction.get(source);
    transaction.set(item.at(), *moved);
  }
  const BagEnd shorter = without_last(transaction, end);
  if (shorter.chunk != end.chunk) {
    deallocate(transaction, end.chunk, place_of(shorter.size).chunk_words);
  }
  transaction.set(bag[&Bag<T>::end], shorter);
  return moved;
}

// Says that the last chunk will be read.
inline void prefetch_chunk(const Snapshot& view, BagEnd end) {
  if (end.size <= 1) return;
  view.prefetch(end.chunk.offset(), (place_of(end.size - 1).in_chunk + 1) * word_bytes);
}

// Calls `visit` with each item of the last chunk, which must exist, and returns the rest.
template <class T, class Visit>
BagEnd for_each_in_chunk(const Snapshot& view, BagEnd end, const Visit& visit) {
  if (!end.chunk) throw_damaged("a list is shorter than it says");
  const std::uint32_t count = place_of(end.size - 1).in_chunk;
  const BagEnd rest{.chunk = view.get(At<Ref<Word>>{end.chunk.offset()}), .size = end.size - count};
  prefetch_chunk(view, rest);
  std::array<Word, largest_chunk_items> copy;
  view.read(end.chunk.offset() + word_bytes, copy.data(), count * word_bytes);
  for (const Word item : std::span(copy).first(count)) visit(std::bit_cast<T>(item));
  return rest;
}

template <class T, class Visit>
void for_each(const Snapshot& view, const Bag<T>& bag, const Visit& visit) {
  for (BagEnd end = bag.end; end.size > 1;) end = for_each_in_chunk<T>(view, end, visit);
  if (bag.end.size > 0) visit(bag.first);
}

// Visits the items in the chunks of many bags, a chunk of each in turn, so that their cache misses
// overlap. The call overwrites `ends`.
template <class T, class Visit>
void for_each_in_chunks(const Snapshot& view, std::span<BagEnd> ends, const Visit& visit) {
  while (!ends.empty()) {
    std::size_t unfinished = 0;
    for (const BagEnd end : ends) {
      if (end.size > 1) ends[unfinished++] = for_each_in_chunk<T>(view, end, visit);
    }
    ends = ends.first(unfinished);
  }
}

}  // namespace bag
}  // namespace berth::store
