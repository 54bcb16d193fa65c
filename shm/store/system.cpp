#include "system.hpp"

#include <berth/error.hpp>

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

namespace berth::store {
namespace {

ErrorCode code_for(int number) {
  if (number == ENOENT) return ErrorCode::not_found;
  if (number == EEXIST) return ErrorCode::conflict;
  if (number == EACCES || number == EPERM || number == EROFS) return ErrorCode::permission;
  if (number == ENOSPC || number == EDQUOT || number == EFBIG) return ErrorCode::no_space;
  return ErrorCode::system;
}

struct flock byte_range(short type, std::int64_t first_byte, std::int64_t bytes) {
  return {.l_type = type, .l_whence = SEEK_SET, .l_start = first_byte, .l_len = bytes, .l_pid = 0};
}

}  // namespace

void throw_system_error(int number, std::string_view what) {
  throw Error(code_for(number), std::string(what) + ": " + std::generic_category().message(number));
}

Descriptor& Descriptor::operator=(Descriptor&& other) noexcept {
  std::swap(number_, other.number_);
  return *this;
}

Descriptor::~Descriptor() {
  if (number_ >= 0) ::close(number_);
}

Descriptor Descriptor::try_open(const std::string& path, int flags) {
  return Descriptor(::open(path.c_str(), flags | O_CLOEXEC, S_IRUSR | S_IWUSR));
}

Descriptor Descriptor::open(const std::string& path, int flags, std::string_view what) {
  Descriptor file = try_open(path, flags);
  if (!file) throw_system_error(errno, what);
  return file;
}

Descriptor Descriptor::in_memory(std::string_view what) {
  Descriptor file(::memfd_create("berth", MFD_CLOEXEC));
  if (!file) throw_system_error(errno, what);
  return file;
}

Descriptor Descriptor::reopen(int flags) const {
  return open(path(), flags, "cannot open the table again");
}

bool Descriptor::try_lock_byte(short type, std::int64_t byte) const {
  auto range = byte_range(type, byte, 1);
  if (::fcntl(number_, F_OFD_SETLK, &range) == 0) return true;
  if (errno == EAGAIN || errno == EACCES) return false;
  throw_system_error(errno, "cannot lock the table's file");
}

void Descriptor::unlock_byte(std::int64_t byte) const noexcept {
  auto range = byte_range(F_UNLCK, byte, 1);
  ::fcntl(number_, F_OFD_SETLK, &range);
}

bool Descriptor::is_barred(short type, std::int64_t first_byte, std::int64_t bytes) const {
  auto range = byte_range(type, first_byte, bytes);
  // If the kernel cannot say, the safe answer is that the lock's owner is still there.
  return ::fcntl(number_, F_OFD_GETLK, &range) != 0 || range.l_type != F_UNLCK;
}

bool Descriptor::has_byte_locked_alone(std::int64_t first_byte, std::int64_t bytes) const {
  auto range = byte_range(F_WRLCK, first_byte, bytes);
  return ::fcntl(number_, F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK && range.l_len == 1;
}

void futex_wait(const void* word, std::uint32_t expected, std::chrono::nanoseconds timeout) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(timeout);
  const timespec span{.tv_sec = seconds.count(), .tv_nsec = (timeout - seconds).count()};
  ::syscall(SYS_futex, word, FUTEX_WAIT, expected, &span, nullptr, 0);
}

void futex_wake(const void* word, int sleepers) {
  ::syscall(SYS_futex, word, FUTEX_WAKE, sleepers, nullptr, nullptr, 0);
}

}  // namespace berth::store
