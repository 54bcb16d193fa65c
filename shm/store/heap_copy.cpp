#include "heap_copy.hpp"

#include <algorithm>
#include <utility>

namespace berth::store {

HeapCopy::HeapCopy(const Snapshot& source) {
  catch_up_with(source);
}

void HeapCopy::catch_up_with(const Snapshot& source) {
  const std::size_t size = std::min(source.get(arena_state[&ArenaState::top]), largest_heap_bytes);
  std::byte last{};
  source.read(size - 1, &last, 1);  // refuses a damaged size before it costs memory
  // What lies past the top is written with no record, and so no stamp.
  const Offset known_end = size_;
  grow_to(size);
  const Position known_position = std::exchange(position_, source.position());

  bool lapped = false;
  const auto copy_page = [&](Offset start, std::size_t length) {
    if (start + length <= known_end && !source.is_stamped_after(start, known_position)) return;
    if (lapped && source.is_stamped_after(start, position_)) return;  // the next pass has it
    try {
      source.read(start, &bytes_[start], length);
    } catch (const Lapped&) {
      lapped = true;
    }
  };
  for (Offset region = 0; region < size; region += region_bytes) {
    const Offset first = region + region_stamp_bytes;
    const Offset end = std::min<Offset>(size, region + region_bytes);
    if (first < end) for_each_page(first, end - first, copy_page);
  }
  if (lapped) throw Lapped();
}

// With room to spare, or a heap that keeps growing would make every pass a long one.
void HeapCopy::grow_to(std::size_t size) {
  if (size > capacity_) {
    capacity_ = size + (size / 2);
    // NOLINTNEXTLINE(*-avoid-c-arrays)
    auto grown = std::make_unique_for_overwrite<std::byte[]>(capacity_);
    std::copy_n(bytes_.get(), size_, grown.get());
    bytes_ = std::move(grown);
  }
  size_ = size;
}

}  // namespace berth::store
