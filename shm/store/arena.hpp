#pragma once

// The heap's allocator: a free list for each size class, and a top that only rises. Its state is
// journalled like any other, so an abort leaks nothing, and a freed block can be reused at once:
// a reader that still needs it gets the old bytes back from the journal.

#include <cstddef>
#include <string_view>

#include "address.hpp"
#include "layout.hpp"
#include "transaction.hpp"

namespace berth::store {

inline constexpr std::size_t largest_block_bytes = region_bytes / 8 * 7;

// The block has whatever it last held. One whose class is a multiple of a page starts a page.
Offset allocate(Transaction& transaction, std::size_t bytes);
// `bytes` is what was asked for.
void deallocate(Transaction& transaction, Offset block, std::size_t bytes);

template <class T>
Ref<T> allocate_zeroed(Transaction& transaction, std::size_t count = 1) {
  const Offset block = allocate(transaction, count * sizeof(T));
  transaction.zero(block, count * sizeof(T));
  return Ref<T>::to(block);
}

template <class T>
void deallocate(Transaction& transaction, Ref<T> block, std::size_t count = 1) {
  if (block) deallocate(transaction, block.offset(), count * sizeof(T));
}

// Frees what the blob held. Empty text takes no block.
void assign(Transaction& transaction, At<Blob> blob, std::string_view text);

}  // namespace berth::store
