#pragma once

// One writer at a time, across processes, whoever dies.
//
// The lock is a word that holds its owner's token and process id. Each attachment keeps a kernel
// lock on the file's byte at its token, so a waiter can ask the kernel whether the owner is alive:
// unlike a process id, that answer is right across namespaces and is never reused. A waiter takes
// over from an owner that is dead, and never from one that is only stopped.

#include "segment.hpp"
#include "system.hpp"

namespace berth::store {

class WriterLock {
 public:
  // `patience` is how long to wait for an owner that makes no progress.
  WriterLock(const Segment& segment, std::chrono::milliseconds patience);
  WriterLock(const WriterLock&) = delete;
  WriterLock& operator=(const WriterLock&) = delete;
  ~WriterLock();

  // The previous owner may have died in a transaction: the caller rolls that back.
  void lock();
  void unlock() noexcept;

  // A writer that gives up the lock in the middle of long work is its *attendant*, so that others
  // can tell that it will come back. There is one at most. Only the lock's holder may ask.
  [[nodiscard]] bool attend();
  void stop_attending() noexcept { proof_of_life_.unlock_byte(lock_bytes::attendant); }

 private:
  friend class ForkWatch;

  std::uint64_t enrol();
  bool try_to_enrol();
  void map_ahead();
  bool spin(std::uint64_t claim);
  void wait(std::uint64_t claim);

  const Segment& segment_;
  std::atomic<std::uint64_t>& word_;
  std::chrono::milliseconds patience_;
  Descriptor proof_of_life_;              // never mapped, as a mapping would keep its byte locked
  std::atomic<std::uint64_t> claim_ = 0;  // what we put in the word; 0 until enrolled
  std::atomic<std::uint64_t> holds_ = 0;  // It counts up while there is more to map.
};

// Returns the process id of the lock's owner, if it has one that is alive.
std::optional<std::int32_t> lock_holder(const Segment& segment);
bool has_attendant(const Segment& segment);

// Whether any process that has written to the table is still attached to it.
bool has_writers(const Segment& segment);

}  // namespace berth::store
