#pragma once

// What every fuzzer shares. To build and run one:
//
//   export CXX=clang++-19
//   meson setup build-fuzz -Dfuzz=true -Db_sanitize=address,undefined -Db_lundef=false
//   ninja -C build-fuzz tests/fuzz/spec_fuzzer
//   build-fuzz/tests/fuzz/spec_fuzzer -max_total_time=60 "$(mktemp -d)" tests/fuzz/seeds/spec

#include <berth/error.hpp>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string_view>

namespace berth::fuzz {

inline std::string_view as_text(const std::uint8_t* data, std::size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

// What `read` returns, or nothing if it refuses the input. Any other exception is a finding.
template <class Read>
auto unless_refused(const Read& read) -> std::optional<decltype(read())> {
  try {
    return read();
  } catch (const Error&) {
    return std::nullopt;
  }
}

inline void require(bool holds, const char* property) {
  if (!holds) throw std::logic_error(property);
}

}  // namespace berth::fuzz
