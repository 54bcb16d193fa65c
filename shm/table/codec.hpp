#pragma once

// Values that vary in length are stored in this encoding: integers as zigzag varints, and text and
// lists after their sizes. Equal values give equal bytes.

#include <berth/cluster.hpp>
#include <berth/quantity.hpp>

#include "fields.hpp"
#include "requirement.hpp"
#include "store/hash_index.hpp"
#include "store/snapshot.hpp"

namespace berth::table {

template <class T>
concept Number = std::is_integral_v<T> || std::is_enum_v<T>;

template <class T>
concept Collection =
    requires(T items) { items.begin(); } && !std::is_convertible_v<T, std::string_view>;

// Calls `visit` with each text in the value, however deeply it is nested in fields and lists.
template <class Value, class Visit>
void for_each_text(const Value& value, const Visit& visit) {
  if constexpr (std::is_convertible_v<Value, std::string_view>) {
    visit(value);
  } else if constexpr (Described<Value>) {
    for_each_field([&](const Field&, const auto& member) { for_each_text(member, visit); }, value);
  } else if constexpr (Collection<Value>) {
    for (const auto& item : value) for_each_text(item, visit);
  }
}

// This selects the fields of a record that belong to `Parts`, for encoding or decoding.
template <unsigned Parts, class Record>
struct Only {
  Record& record;
};
template <unsigned Parts, class Record>
Only<Parts, Record> only(Record& record) {
  return {record};
}

// This text is encoded straight from the table.
struct Copied {
  const store::Snapshot& view;
  store::Stored text;
};

class Encoder {
 public:
  // Appends to `bytes`.
  explicit Encoder(std::string& bytes) : bytes_(bytes) {}

  template <class... Values>
  void put(const Values&... values) {
    (write(values), ...);
    flush();
  }

 private:
  void flush() { bytes_.append(pending_.data(), std::exchange(used_, 0)); }

  template <Number T>
  void write(T number) {
    constexpr std::size_t longest = 10;
    if (used_ + longest > pending_.size()) flush();
    const auto value = static_cast<std::int64_t>(number);
    auto rest = (static_cast<std::uint64_t>(value) << 1) ^ static_cast<std::uint64_t>(value >> 63);
    std::size_t next = used_;
    for (; rest >= 0x80; rest >>= 7) pending_[next++] = static_cast<char>(rest | 0x80);
    pending_[next] = static_cast<char>(rest);
    used_ = next + 1;
  }

  // Writes a text's size, and returns room for the text.
  char* begin_text(std::size_t size) {
    write(size);
    if (used_ + size <= pending_.size())
      return pending_.data() + std::exchange(used_, used_ + size);
    flush();
    bytes_.resize(bytes_.size() + size);
    return bytes_.data() + bytes_.size() - size;
  }

  void write(std::string_view text) { text.copy(begin_text(text.size()), text.size()); }
  void write(const std::string& text) { write(std::string_view(text)); }
  void write(Quantity quantity) { write(quantity.thousandths()); }
  void write(Instant instant) { write(instant.time_since_epoch().count()); }
  void write(std::chrono::milliseconds time) { write(time.count()); }
  template <unsigned Parts, class Record>
  void write(Only<Parts, Record> fields) {
    for_each_field<Parts>([&](const Field&, const auto& value) { write(value); }, fields.record);
  }
  void write(const Described auto& record) { write(only<part::any>(record)); }
  void write(const Copied& copied) {
    const auto [offset, size] = copied.text;
    copied.view.read(offset, begin_text(size), size);
  }

  template <class First, class Second>
  void write(const std::pair<First, Second>& pair) {
    write(pair.first);
    write(pair.second);
  }

  template <class T>
  void write(const std::optional<T>& value) {
    write(value.has_value());
    if (value) write(*value);
  }

  template <Collection Items>
  void write(const Items& items) {
    write(items.size());
    for (const auto& item : items) write(item);
  }

  std::string& bytes_;
  std::array<char, 384> pending_;  // A buffer, since a string is slow to grow a byte at a time.
  std::size_t used_ = 0;
};

// A decoded std::string_view points into the bytes. A collection must be empty before it is read.
class Decoder {
 public:
  explicit Decoder(std::string_view bytes) : rest_(bytes) {}

  template <class... Values>
  void take(Values&&... values) {
    (read(values), ...);
  }

  template <class T>
  T next() {
    T value{};
    read(value);
    return value;
  }

  [[nodiscard]] bool done() const { return rest_.empty(); }
  [[nodiscard]] std::string_view rest() const { return rest_; }

 private:
  std::string_view bytes(std::size_t count) {
    if (count > rest_.size()) store::throw_damaged("a record is cut short");
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  template <Number T>
  void read(T& number) {
    std::uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
      const auto byte = static_cast<std::uint8_t>(bytes(1)[0]);
      value |= std::uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) break;
    }
    number = static_cast<T>(static_cast<std::int64_t>((value >> 1) ^ (0 - (value & 1))));
  }

  void read(std::string_view& text) { text = bytes(next<std::size_t>()); }
  void read(std::string& text) { text = next<std::string_view>(); }
  void read(Quantity& quantity) { quantity = Quantity::from_thousandths(next<std::int64_t>()); }
  void read(Instant& instant) { instant = Instant(Instant::duration(next<std::int64_t>())); }
  void read(std::chrono::milliseconds& time) { time = Instant::duration(next<std::int64_t>()); }
  // A record of an earlier format lacks the last fields, which keep their defaults.
  template <unsigned Parts, class Record>
  void read(Only<Parts, Record> fields) {
    const auto read_one = [&](const Field&, auto& value) {
      if (!done()) read(value);
    };
    for_each_field<Parts>(read_one, fields.record);
  }
  void read(Described auto& record) {
    for_each_field([&](const Field&, auto& value) { read(value); }, record);
  }
  template <class First, class Second>
  void read(std::pair<First, Second>& pair) {
    take(pair.first, pair.second);
  }

  template <class T>
  void read(std::optional<T>& value) {
    if (next<bool>()) read(value.emplace());
  }

  template <class T>
  void read(std::vector<T>& items) {
    for (auto left = next<std::size_t>(); left > 0; --left) read(items.emplace_back());
  }

  template <class Map>
    requires requires { typename Map::mapped_type; }
  void read(Map& map) {
    for (auto left = next<std::size_t>(); left > 0; --left) {
      auto key = next<typename Map::key_type>();
      map.emplace_hint(map.end(), std::move(key), next<typename Map::mapped_type>());
    }
  }

  std::string_view rest_;
};

template <class... Values>
std::string encode(const Values&... values) {
  std::string bytes;
  Encoder(bytes).put(values...);
  return bytes;
}

// Returns `record` with the fields of those parts read from the bytes.
template <unsigned Parts = part::value, class Record>
Record decode(Record record, std::string_view bytes) {
  Decoder(bytes).take(only<Parts>(record));
  return record;
}

}  // namespace berth::table
