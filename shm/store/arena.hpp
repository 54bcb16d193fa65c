#pragma once

// The heap's allocator. Memory comes in frames of 4 KiB. A small block lies in a slab: one frame of
// blocks of one size. A large block is a run of frames. An emptied slab is a free frame again, and
// free neighbours merge, so memory passes from any size to any other.
//
// Its state is journalled like any other, so an abort leaks nothing, and a freed block can be
// reused at once: a reader that still needs it gets the old bytes back from the journal.

#include "address.hpp"
#include "layout.hpp"
#include "transaction.hpp"

namespace berth::store {

inline constexpr std::size_t largest_block_bytes = region_bytes / 8 * 7;

// The block has whatever it last held. One whose size is a power of two is aligned to that size, up
// to a frame.
Offset allocate(Transaction& transaction, std::size_t bytes);
// `bytes` is the size that was asked for. Freeing a block needs no memory.
void deallocate(Transaction& transaction, Offset block, std::size_t bytes);

// Says that the block will soon be freed.
inline void prefetch_deallocation(const Snapshot& view, Offset block) {
  view.prefetch(frame_at(static_cast<FrameNumber>(block / frame_bytes)).offset);
}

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
