#include <berth/error.hpp>

namespace berth::inline BERTH_ABI {

Error::Error(ErrorCode code, const std::string& message)
    : std::runtime_error(message), code_(code) {}

std::string_view to_string(ErrorCode code) noexcept {
  switch (code) {
    case ErrorCode::invalid_argument:
      return "invalid_argument";
    case ErrorCode::syntax:
      return "syntax";
    case ErrorCode::not_found:
      return "not_found";
    case ErrorCode::conflict:
      return "conflict";
    case ErrorCode::limit:
      return "limit";
    case ErrorCode::no_space:
      return "no_space";
    case ErrorCode::bad_table:
      return "bad_table";
    case ErrorCode::permission:
      return "permission";
    case ErrorCode::timeout:
      return "timeout";
    case ErrorCode::fell_behind:
      return "fell_behind";
    case ErrorCode::system:
      break;
  }
  return "system";
}

}  // namespace berth::inline BERTH_ABI
