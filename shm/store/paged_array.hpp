#pragma once

// An array of any length that starts as all zeros. It takes memory a chunk at a time, where it is
// first written, and never moves an element: so growing it is always a small transaction.

#include <bit>
#include <span>

#include "address.hpp"
#include "arena.hpp"
#include "snapshot.hpp"
#include "transaction.hpp"

namespace berth::store {

inline constexpr std::size_t chunk_bytes = 4096;

template <class T>
struct PagedArray {
  static constexpr std::size_t per_chunk = chunk_bytes / sizeof(T);

  Ref<Ref<T>> chunks;
  std::uint32_t capacity = 0;  // of `chunks`

  // Returns null if the chunk of that element is all zeros.
  [[nodiscard, gnu::always_inline]] Ref<T> chunk_of(const Snapshot& view, std::size_t index) const {
    const std::size_t chunk = index / per_chunk;
    if (chunk >= capacity) [[unlikely]] {
      return {};
    }
    return view.get(chunks.at() + chunk);
  }

  [[nodiscard, gnu::always_inline]] T get(const Snapshot& view, std::size_t index) const {
    const Ref<T> chunk = chunk_of(view, index);
    if (!chunk) [[unlikely]] {
      return {};
    }
    return view.get(chunk.at() + (index % per_chunk));
  }

  void prefetch(const Snapshot& view, std::size_t index) const {
    view.prefetch((chunk_of(view, index).at() + (index % per_chunk)).offset);
  }

  // values[i] = the element at indexes[i] / Step. While nobody writes, it validates only once.
  template <std::size_t Step = 1>
  void gather(const Snapshot& view, std::span<const std::uint32_t> indexes, T* values) const {
    const auto get_all = [&](const auto& reader) {
      for (std::size_t i = 0; i < indexes.size(); ++i) {
        const std::size_t index = indexes[i] / Step;
        const Ref<T> chunk =
            index / per_chunk < capacity ? reader.get(chunks.at() + (index / per_chunk)) : Ref<T>{};
        values[i] = chunk ? reader.get(chunk.at() + (index % per_chunk)) : T{};
      }
    };
    if (!view.read_unvalidated(get_all)) get_all(view);
  }

  void read(const Snapshot& view, std::size_t first, std::size_t count, T* copy) const {
    while (count > 0) {
      const std::size_t part = std::min(count, per_chunk - (first % per_chunk));
      if (const Ref<T> chunk = chunk_of(view, first)) {
        view.read((chunk.at() + (first % per_chunk)).offset, copy, part * sizeof(T));
      } else {
        std::fill_n(copy, part, T{});
      }
      first += part;
      copy += part;
      count -= part;
    }
  }
};

template <class T>
T element(const Snapshot& view, At<PagedArray<T>> array, std::size_t index) {
  return view.get(array).get(view, index);
}

namespace detail {

template <class T>
[[gnu::noinline]] Ref<T> add_chunk(Transaction& transaction, At<PagedArray<T>> at,
                                   std::size_t chunk) {
  PagedArray<T> array = transaction.get(at);
  if (chunk >= array.capacity) {
    std::vector<Ref<T>> chunks(std::bit_ceil(chunk + 1));
    transaction.read(array.chunks.offset(), chunks.data(), array.capacity * sizeof(Ref<T>));
    deallocate(transaction, array.chunks, array.capacity);
    const std::size_t bytes = chunks.size() * sizeof(Ref<T>);
    array = {.chunks = Ref<Ref<T>>::to(allocate(transaction, bytes)),
             .capacity = static_cast<std::uint32_t>(chunks.size())};
    transaction.write(array.chunks.offset(), chunks.data(), bytes);
    transaction.set(at, array);
  }
  const auto added = allocate_zeroed<T>(transaction, PagedArray<T>::per_chunk);
  transaction.set(array.chunks.at() + chunk, added);
  return added;
}

}  // namespace detail

// Where an element is, after giving it memory if it had none.
template <class T>
At<T> writable(Transaction& transaction, At<PagedArray<T>> array, std::size_t index) {
  constexpr std::size_t per_chunk = PagedArray<T>::per_chunk;
  Ref<T> chunk = transaction.get(array).chunk_of(transaction, index);
  if (!chunk) chunk = detail::add_chunk(transaction, array, index / per_chunk);
  return chunk.at() + (index % per_chunk);
}

template <class T>
void set_element(Transaction& transaction, At<PagedArray<T>> array, std::size_t index,
                 const std::type_identity_t<T>& value) {
  transaction.set(writable(transaction, array, index), value);
}

// Makes the chunk of that element all zeros again.
template <class T>
void drop_chunk(Transaction& transaction, At<PagedArray<T>> at, std::size_t index) {
  const PagedArray<T> array = transaction.get(at);
  deallocate(transaction, array.chunk_of(transaction, index), array.per_chunk);
  transaction.set(array.chunks.at() + (index / array.per_chunk), {});
}

// Frees one chunk, which makes it all zeros again. Returns false if the array had none.
template <class T>
bool shed_chunk(Transaction& transaction, At<PagedArray<T>> at) {
  const PagedArray<T> array = transaction.get(at);
  for (std::size_t chunk = 0; chunk < array.capacity; ++chunk) {
    if (!transaction.get(array.chunks.at() + chunk)) continue;
    drop_chunk(transaction, at, chunk * array.per_chunk);
    return true;
  }
  return false;
}

// Frees all the array's memory, which makes it all zeros again.
template <class T>
void clear(Transaction& transaction, At<PagedArray<T>> at) {
  const PagedArray<T> array = transaction.get(at);
  for (std::size_t chunk = 0; chunk < array.capacity; ++chunk) {
    deallocate(transaction, transaction.get(array.chunks.at() + chunk), array.per_chunk);
  }
  deallocate(transaction, array.chunks, array.capacity);
  transaction.set(at, {});
}

}  // namespace berth::store
