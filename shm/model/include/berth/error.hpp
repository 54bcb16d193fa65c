#pragma once

#include <berth/export.hpp>

#include <stdexcept>
#include <string>
#include <string_view>

namespace berth::inline BERTH_ABI {

// Numbers and names are stable. Later releases may add codes.
enum class ErrorCode {
  invalid_argument = 1,  // a value that can never be right, or misuse of the interface
  syntax = 2,            // text that does not parse
  not_found = 3,         // no such table, file, node, allocation, scope or partition
  conflict = 4,          // contradicts what exists: a table's name, an allocation's id
  limit = 5,             // past one of <berth/limits.hpp>, or too much for one transaction
  no_space = 6,          // the table cannot grow
  bad_table = 7,         // not a table, or one that this release cannot use as it is
  permission = 8,        // the file's mode, or a write through a read-only handle
  timeout = 9,           // another process holds the writer lock and is not moving
  fell_behind = 10,      // writers overtook a reader
  system = 11,           // any other failure of a system call
};

// The enumerator's name, such as "not_found".
BERTH_API std::string_view to_string(ErrorCode code) noexcept;

// Misuse and bad input. The call that throws it has changed nothing.
class BERTH_API Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message);

  [[nodiscard]] ErrorCode code() const noexcept { return code_; }

 private:
  ErrorCode code_;
};

}  // namespace berth::inline BERTH_ABI
