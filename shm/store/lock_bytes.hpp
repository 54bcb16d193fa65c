#pragma once

// The bytes of a table's file that processes lock, to say something that must lapse when they die.
// A byte need not exist to be locked.

#include <cstdint>

namespace berth::store::lock_bytes {

inline constexpr std::int64_t attached = 0;     // by all who have found the table of this boot
inline constexpr std::int64_t first_token = 1;  // one for each writer: see writer_lock.hpp
inline constexpr std::int64_t tokens = 0x7fff'ffff;
inline constexpr std::int64_t maker = 0x8000'0001;                  // see staged_file.hpp
inline constexpr std::int64_t rebuilder = 0x8000'0003;              // who is writing its successor
inline constexpr std::int64_t first_brake = std::int64_t{1} << 32;  // see brake.hpp

}  // namespace berth::store::lock_bytes
