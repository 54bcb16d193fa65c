#pragma once

// These helpers keep exceptions and NULL arguments from crossing the boundary of <berth/berth.h>.

#include <berth/berth.h>
#include <berth/error.hpp>
#include <berth/table.hpp>

#include <cstddef>
#include <cstring>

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

template <class Work>
berth_error* guarded(const Work& work) noexcept {
  try {
    try {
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

// Every argument is checked before anything is done.
template <class... Pointers>
void require(const Pointers*... pointers) {
  if ((!pointers || ...)) {
    throw Error(ErrorCode::invalid_argument, "a required argument is NULL");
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
  if constexpr (std::is_same_v<Struct, berth_place_options>) {
    // In release 0.2 the struct ended before `job`.
    if (given->size == offsetof(Struct, job)) {
      std::memcpy(&whole, given, given->size);
      return whole;
    }
  }
  require_size(*given);
  whole = *given;
  return whole;
}

}  // namespace berth::c
