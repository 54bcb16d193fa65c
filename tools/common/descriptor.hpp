#pragma once

#include <berth/error.hpp>

#include <unistd.h>

#include <cerrno>
#include <cstring>

namespace berth::tools {

// The result of a system call, unless it is -1. `failure` opens the message: "cannot open 'x'".
template <class Result>
Result checked(Result result, std::string_view failure) {
  if (result != -1) return result;
  const int cause = errno;
  throw Error(cause == ENOENT ? ErrorCode::not_found : ErrorCode::system,
              std::string(failure) + ": " + std::strerror(cause));
}

class Descriptor {
 public:
  Descriptor(int number, std::string_view failure) : number_(checked(number, failure)) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { close(number_); }

  [[nodiscard]] int number() const { return number_; }

 private:
  int number_;
};

}  // namespace berth::tools
