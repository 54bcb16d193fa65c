#pragma once

// The few things that the store asks of Linux.

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

namespace berth::store {

// Throws the Error that fits `number`, an errno: "<what>: <its description>".
[[noreturn]] void throw_system_error(int number, std::string_view what);

// An owned, close-on-exec file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept;
  ~Descriptor();

  // These two throw if they fail, with a message that opens with `what`.
  static Descriptor open(const std::string& path, int flags, std::string_view what);
  static Descriptor in_memory(std::string_view what);
  // Returns a descriptor that is false if the file cannot be opened.
  static Descriptor try_open(const std::string& path, int flags);

  explicit operator bool() const { return number_ >= 0; }
  [[nodiscard]] int number() const { return number_; }
  // A path to the same file, whatever has become of its name.
  [[nodiscard]] std::string path() const { return "/proc/self/fd/" + std::to_string(number_); }
  // Another open file description of the same file, with byte locks of its own.
  [[nodiscard]] Descriptor reopen(int flags) const;

  // Byte locks belong to the open file description, and the kernel drops them when it is closed.
  // `type` is F_RDLCK or F_WRLCK. Returns false if another description is in the way.
  [[nodiscard]] bool try_lock_byte(short type, std::int64_t byte) const;
  void unlock_byte(std::int64_t byte) const noexcept;
  // Whether a lock of that type would find another in its way.
  [[nodiscard]] bool is_barred(short type, std::int64_t first_byte, std::int64_t bytes) const;
  // Whether another description has locked just one of these bytes. A backup locks the whole file.
  [[nodiscard]] bool has_byte_locked_alone(std::int64_t first_byte, std::int64_t bytes) const;

 private:
  int number_ = -1;
};

// Sleeps while the 32 bits at `word` are `expected`, for at most `timeout`. It may wake early.
void futex_wait(const void* word, std::uint32_t expected, std::chrono::nanoseconds timeout);
void futex_wake(const void* word, int sleepers);

}  // namespace berth::store
