#pragma once

// Word-sized items in no order. The first lies in the bag itself, and the rest in chunks of bounded
// size, so growing never copies. An item stays where it is until a removal moves the last one into
// the gap, so its owner can keep its address; and a removal needs no memory.
//
//   a chunk:  the previous chunk | items

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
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

// There is one.
template <class T>
At<T> last(At<Bag<T>> bag, BagEnd end) {
  if (end.size == 1) return bag[&Bag<T>::first];
  return At<T>{end.chunk.offset()} + place_of(end.size - 1).in_chunk;
}

inline BagEnd without_last(const Snapshot& view, BagEnd end) {
  if (--end.size > 0 && place_of(end.size).in_chunk == 1) {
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

// Calls `visit(items)` with copies of them all, some at a time.
template <class T, class Visit>
void for_each_run(const Snapshot& view, const Bag<T>& bag, const Visit& visit) {
  // Left as bytes, since zeroing it would cost more than reading a short run does.
  alignas(T) std::array<std::byte, largest_chunk_items * sizeof(T)> copy;
  for (BagEnd end = bag.end; end.size > 1;) {
    const std::uint32_t count = place_of(end.size - 1).in_chunk;
    const auto previous = view.get(At<Ref<Word>>{end.chunk.offset()});
    view.prefetch(previous.offset(), 2 * cache_line_bytes);
    view.read(end.chunk.offset() + word_bytes, copy.data(), count * sizeof(T));
    visit(std::span(reinterpret_cast<const T*>(copy.data()), count));
    end = {.chunk = previous, .size = end.size - count};
  }
  if (bag.end.size > 0) visit(std::span(&bag.first, 1));
}

template <class T, class Visit>
void for_each(const Snapshot& view, const Bag<T>& bag, const Visit& visit) {
  for_each_run(view, bag, [&](std::span<const T> items) {
    for (const T& item : items) visit(item);
  });
}

}  // namespace bag
}  // namespace berth::store
