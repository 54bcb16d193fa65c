#pragma once

// All that a scheduler keeps only to save work shares one budget of memory: compiled requests and
// their parts, and censuses. What has gone unused for longest makes way, and lives on for as long
// as something refers to it.

#include <unordered_map>

#include "table/codec.hpp"

namespace berth::engine {

// One thread uses a cache at a time. A value reports its size by `bytes()`, at each use.
class Cache {
 public:
  static constexpr std::size_t usual_bytes = 64 << 20;

  explicit Cache(std::size_t most_bytes = usual_bytes) : most_bytes_(most_bytes) {}

  // Returns null if no value of that type has the key.
  template <class Value, class... Key>
  std::shared_ptr<Value> find(const Key&... key) {
    static constexpr char type = 0;
    key_.clear();
    table::Encoder(key_).put(reinterpret_cast<std::intptr_t>(&type), key...);
    const auto found = entries_.find(key_);
    return found == entries_.end() ? nullptr : use<Value>(found->second);
  }

  // `make()` returns a std::shared_ptr, and depends on nothing but the key. It may use the cache.
  template <class Value, class Make, class... Key>
  std::shared_ptr<Value> get(const Make& make, const Key&... key) {
    if (auto known = find<Value>(key...)) return known;
    std::string its_key = key_;
    Entry made{.value = make(), .key_bytes = its_key.size() + entry_bytes};
    return use<Value>(entries_.try_emplace(std::move(its_key), std::move(made)).first->second);
  }

  [[nodiscard]] std::size_t bytes() const { return bytes_; }

 private:
  static constexpr std::size_t entry_bytes = 128;

  struct Entry {
    std::shared_ptr<const void> value;
    std::size_t key_bytes = 0;
    std::size_t bytes = 0;
    std::uint64_t last_use = 0;
  };

  template <class Value>
  std::shared_ptr<Value> use(Entry& entry) {
    auto value = std::const_pointer_cast<Value>(std::static_pointer_cast<const Value>(entry.value));
    const std::size_t bytes = entry.key_bytes + value->bytes();
    bytes_ += bytes - std::exchange(entry.bytes, bytes);
    entry.last_use = ++uses_;
    if (bytes_ > most_bytes_) make_room();
    return value;
  }

  // Frees an eighth of the budget at a time, so that the sort is seldom paid for.
  void make_room() {
    std::vector<decltype(entries_)::iterator> by_age;
    for (auto each = entries_.begin(); each != entries_.end(); ++each) by_age.push_back(each);
    std::ranges::sort(by_age, std::greater(), [](auto each) { return each->second.last_use; });
    for (; by_age.size() > 1 && bytes_ > most_bytes_ / 8 * 7; by_age.pop_back()) {
      bytes_ -= by_age.back()->second.bytes;
      entries_.erase(by_age.back());
    }
  }

  std::unordered_map<std::string, Entry> entries_;
  std::string key_;
  std::size_t most_bytes_;
  std::size_t bytes_ = 0;
  std::uint64_t uses_ = 0;
};

}  // namespace berth::engine
