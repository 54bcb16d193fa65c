#pragma once

// Typed places in the heap. They are offsets, since every process maps it somewhere else, and they
// can be read only through a Snapshot and written only through a Transaction.

#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace berth::store {

using Offset = std::uint64_t;  // bytes from the start of the heap
using Word = std::uint64_t;

inline constexpr std::size_t word_bytes = sizeof(Word);

// Where a T is. `at[&T::member]` is where that member is, and `at[i]` an array's element.
template <class T>
struct At {
  Offset offset = 0;

  template <class Member, class Owner>
  At<Member> operator[](Member Owner::* member) const {
    static constexpr T sample{};
    const auto* whole = reinterpret_cast<const char*>(&sample);
    return {offset + static_cast<Offset>(reinterpret_cast<const char*>(&(sample.*member)) - whole)};
  }

  auto operator[](std::size_t index) const {
    using Element = typename T::value_type;
    return At<Element>{offset + (index * sizeof(Element))};
  }

  // The T that is `count` places further on.
  At operator+(std::size_t count) const { return {offset + (count * sizeof(T))}; }
};

// A stored pointer to an arena block: 32 bits that count words. Zero is null.
template <class T>
struct Ref {
  std::uint32_t word = 0;

  static Ref to(Offset offset) { return {static_cast<std::uint32_t>(offset / word_bytes)}; }

  [[nodiscard]] Offset offset() const { return Offset{word} * word_bytes; }
  [[nodiscard]] At<T> at() const { return {offset()}; }

  template <class Key>
  auto operator[](Key key) const {
    return at()[key];
  }

  explicit operator bool() const { return word != 0; }
  friend bool operator==(Ref, Ref) = default;
};

// Bytes in a block of their own.
struct Blob {
  Ref<char> bytes;
  std::uint32_t size = 0;
};

// Bytes in the table, to be read when they are needed.
struct Stored {
  Offset offset = 0;
  std::size_t bytes = 0;
};

// An item's place in a doubly linked list: see list.hpp. A zero item is none.
template <class Item>
struct Neighbours {
  Item previous{};
  Item next{};
};

// With no padding, a stored value has no byte whose content is left to chance.
template <class T>
concept Storable = std::is_trivially_copyable_v<T> && std::has_unique_object_representations_v<T>;

}  // namespace berth::store
