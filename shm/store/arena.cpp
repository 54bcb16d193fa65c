#include "arena.hpp"

#include <berth/error.hpp>

#include <fmt/core.h>

#include <bit>

namespace berth::store {
namespace {

struct SizeClass {
  std::size_t index;
  std::size_t bytes;
};

constexpr std::size_t round_up(std::size_t value, std::size_t step) {
  return (value + step - 1) & ~(step - 1);
}

// Every multiple of a word up to 256 bytes, then four classes to each doubling.
constexpr SizeClass class_for(std::size_t bytes) {
  constexpr std::size_t finest = 256;
  if (bytes <= finest) {
    bytes = round_up(bytes, word_bytes);
    return {.index = (bytes / word_bytes) - 1, .bytes = bytes};
  }
  const std::size_t floor = std::bit_floor(bytes - 1);
  const std::size_t step = floor / 4;
  bytes = round_up(bytes, step);
  const auto doublings = static_cast<std::size_t>(std::countr_zero(floor / finest));
  return {.index = (finest / word_bytes) + (4 * doublings) + ((bytes - floor) / step) - 1,
          .bytes = bytes};
}
static_assert(class_for(largest_block_bytes).index < size_classes);
static_assert(class_for(largest_block_bytes).bytes <= region_bytes - region_stamp_bytes);

Offset raise_top(Transaction& transaction, std::size_t bytes) {
  const auto top = arena_state[&ArenaState::top];
  Offset block = round_up(transaction.get(top), bytes % page_bytes == 0 ? page_bytes : word_bytes);
  if (const Offset region_end = round_up(block, region_bytes); block + bytes > region_end) {
    block = region_end + region_stamp_bytes;
  }
  transaction.back(block + bytes);
  transaction.set(top, block + bytes);
  return block;
}

}  // namespace

Offset allocate(Transaction& transaction, std::size_t bytes) {
  if (bytes > largest_block_bytes) {
    throw Error(ErrorCode::limit, fmt::format("a record of {} bytes is too large: the limit is {}",
                                              bytes, largest_block_bytes));
  }
  const SizeClass size = class_for(bytes);
  transaction.add(arena_state[&ArenaState::used_bytes], static_cast<std::int64_t>(size.bytes));
  const auto list = arena_state[&ArenaState::free_lists][size.index];
  const Ref<Word> block = transaction.get(list);
  if (!block) return raise_top(transaction, size.bytes);
  transaction.set(list, transaction.get(At<Ref<Word>>{block.offset()}));
  return block.offset();
}

void deallocate(Transaction& transaction, Offset block, std::size_t bytes) {
  const SizeClass size = class_for(bytes);
  transaction.add(arena_state[&ArenaState::used_bytes], -static_cast<std::int64_t>(size.bytes));
  const auto list = arena_state[&ArenaState::free_lists][size.index];
  transaction.set(At<Ref<Word>>{block}, transaction.get(list));
  transaction.set(list, Ref<Word>::to(block));
}

void assign(Transaction& transaction, At<Blob> blob, std::string_view text) {
  const Blob old = transaction.get(blob);
  deallocate(transaction, old.bytes, old.size);
  Blob fresh{.bytes = {}, .size = static_cast<std::uint32_t>(text.size())};
  if (!text.empty()) {
    fresh.bytes = Ref<char>::to(allocate(transaction, text.size()));
    transaction.write(fresh.bytes.offset(), text.data(), text.size());
  }
  transaction.set(blob, fresh);
}

}  // namespace berth::store
