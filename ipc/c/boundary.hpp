#pragma once

// These helpers keep exceptions and NULL arguments from crossing the boundary of <berth/berth.h>.

#include <berth/berth.h>
#include <berth/error.hpp>
#include <berth/table.hpp>

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <initializer_list>

struct berth_error {
  berth::Error error;
};

struct berth_table {
  berth::Table table;
};

namespace berth::c {

static_assert(BERTH_INVALID_ARGUMENT == static_cast<int>(ErrorCode::invalid_argument) &&
              BERTH_SYSTEM == static_cast<int>(ErrorCode::system));

// This is returned when there is no memory even for an error. It is never freed.
inline berth_error out_of_memory{Error(ErrorCode::system, "out of memory")};

inline void require(const void* argument) {
  if (argument == nullptr) throw Error(ErrorCode::invalid_argument, "a required argument is NULL");
}

// Every required argument is checked before anything is done.
template <class Work>
berth_error* guarded(std::initializer_list<const void*> required, const Work& work) noexcept {
  try {
    try {
      for (const void* argument : required) require(argument);
      work();
      return nullptr;
    } catch (const Error& error) {
      return new berth_error{error};
    } catch (const std::exception& error) {
      return new berth_error{Error(ErrorCode::system, error.what())};
    }
  } catch (...) {
    return &out_of_memory;
  }
}

template <class Struct>
void require_size(const Struct& given) {
  if (given.size != sizeof given) {
    throw Error(ErrorCode::invalid_argument,
                "a struct's `size` is not its sizeof, or is that of a later release");
  }
}

// A NULL pointer stands for a struct of zeros.
template <class Struct>
Struct or_defaults(const Struct* given) {
  if (given == nullptr) return {};
  Struct whole{};
  // In release 0.2 the options of a placement ended before `job`.
  const bool is_earlier = std::is_same_v<Struct, berth_place_options> &&
                          given->size == offsetof(berth_place_options, job);
  if (!is_earlier) require_size(*given);
  std::memcpy(&whole, given, std::min(given->size, sizeof whole));
  return whole;
}

}  // namespace berth::c
