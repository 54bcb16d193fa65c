#pragma once

// What was lately compiled, by what it was compiled from. When it is full it starts afresh.

#include <cstddef>
#include <string>
#include <unordered_map>
#include <utility>

#include "table/codec.hpp"

namespace berth::engine {

template <class Value>
class Memo {
 public:
  // Only keys are measured, so a value must not be much larger than its key.
  explicit Memo(std::size_t most_bytes) : most_bytes_(most_bytes) {}

  // `make()` depends on nothing but the key, and does not use this memo. Valid until the next call.
  // Out of line, since a thread's memo would otherwise be looked up again for each of its members.
  template <class Make, class... Fields>
  [[gnu::noinline]] const Value& get(const Make& make, const Fields&... key) {
    key_.clear();
    table::Encoder(key_).put(key...);
    if (const auto found = known_.find(key_); found != known_.end()) return found->second;
    Value made = make();
    if (bytes_ > most_bytes_) {
      known_.clear();
      bytes_ = 0;
    }
    bytes_ += key_.size() + entry_bytes;
    return known_.emplace(key_, std::move(made)).first->second;
  }

 private:
  static constexpr std::size_t entry_bytes = 64;

  std::size_t most_bytes_;
  std::size_t bytes_ = 0;
  std::unordered_map<std::string, Value> known_;
  std::string key_;
};

}  // namespace berth::engine
