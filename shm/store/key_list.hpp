#pragma once

// Keys that are put together one after another. It keeps its memory from one list to the next.

#include <cstddef>
#include <initializer_list>
#include <span>
#include <string_view>
#include <vector>

#include "hash_index.hpp"

namespace berth::store {

class KeyList {
 public:
  void clear() {
    keys_.clear();
    used_ = 0;
  }

  void add(std::initializer_list<std::string_view> pieces) {
    std::size_t size = 0;
    for (const std::string_view piece : pieces) size += piece.size();
    if (used_ + size > text_.size()) grow(2 * (used_ + size));
    const char* start = text_.data() + used_;
    for (const std::string_view piece : pieces) {
      used_ += piece.copy(text_.data() + used_, piece.size());
    }
    keys_.emplace_back(std::string_view(start, size));
  }

  // Valid until the next change.
  [[nodiscard]] std::span<const Key> keys() const { return keys_; }

 private:
  void grow(std::size_t size) {
    text_.resize(size);
    const char* next = text_.data();
    for (Key& key : keys_) {
      key.text = {next, key.text.size()};
      next += key.text.size();
    }
  }

  std::vector<char> text_;
  std::size_t used_ = 0;
  std::vector<Key> keys_;
};

}  // namespace berth::store
