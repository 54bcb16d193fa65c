#pragma once

// One thread's working memory, and its way of running kernels on shared memory.

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "bitmap.hpp"
#include "store/paged_array.hpp"

namespace berth::engine {

struct Workspace {
  // Calls `kernel(elements)` for a run of an array that lies in one chunk. A kernel that scans
  // a second array does so at `depth` 1.
  template <class T, class Kernel>
  void scan(const Snapshot& view, store::PagedArray<T> array, std::size_t first, std::size_t count,
            const Kernel& kernel, std::size_t depth = 0) {
    const auto typed = [&](const std::byte* bytes) { kernel(reinterpret_cast<const T*>(bytes)); };
    const store::Ref<T> chunk = array.chunk_of(view, first);
    if (!chunk) return typed(zeros.data());
    const store::Offset offset = (chunk.at() + (first % array.per_chunk)).offset;
    std::byte* spare = spares[depth].data();
    if (copying) {
      view.read(offset, spare, count * sizeof(T));
      return typed(spare);
    }
    if (!view.scan(offset, count * sizeof(T), spare, typed)) torn = true;
  }

  // Runs `work`, which scans in place. In the rare case that a writer changed a page under a
  // kernel, runs it again on copies: so it must not depend on what it wrote the first time.
  template <class Work>
  void validated(const Work& work) {
    copying = torn = false;
    work();
    if (!torn) return;
    copying = true;
    work();
  }

  // One for each index. Its user leaves it all zeros again.
  std::span<std::int32_t> zeroed_sums(std::size_t extent) {
    if (sums.size() < extent) sums.resize(extent);
    return sums;
  }

  using Chunk = std::array<std::byte, store::chunk_bytes>;
  alignas(store::cache_line_bytes) static constexpr Chunk zeros{};

  alignas(store::cache_line_bytes) std::array<Chunk, 2> spares;
  alignas(store::cache_line_bytes)
      std::array<Word, block_words> term;  // one term's verdicts, on their way to a register
  std::array<std::uint8_t, store::chunk_bytes> counts;
  std::vector<std::int32_t> sums;
  bool copying = false;
  bool torn = false;
};

}  // namespace berth::engine
