#pragma once

// A list of keys that are each put together from pieces. Clearing the list keeps its memory.

#include "hash_index.hpp"

namespace berth::store {

class KeyList {
 public:
  void clear() {
    keys_.clear();
    used_ = 0;
  }

  template <class... Pieces>
  void add(const Pieces&... pieces) {
    const std::size_t size = (std::string_view(pieces).size() + ...);
    if (used_ + size > text_.size()) grow(2 * (used_ + size));
    char* const start = text_.data() + std::exchange(used_, used_ + size);
    char* end = start;
    ((end += std::string_view(pieces).copy(end, std::string_view::npos)), ...);
    keys_.emplace_back(std::string_view(start, size));
  }

  // The keys are valid until the list next changes.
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
