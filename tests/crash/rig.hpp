#pragma once

// Real processes that die on cue, and the files that they leave.

#include <berth/table.hpp>

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace berth::test {

// This process sends itself `signal` after its `nth` store to shared memory from now.
void signal_at_store(std::uint64_t nth, int signal);

// A forked process that runs `work` and exits, with 1 if it throws. It does not outlive its parent.
class Child {
 public:
  enum class Fate : std::uint8_t { finished, failed, killed, stopped };

  explicit Child(const std::function<void()>& work);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  // Until it ends or stops.
  Fate wait();
  Fate signal(int number);
  void resume() const;
  [[nodiscard]] pid_t id() const { return id_; }

 private:
  pid_t id_;
  bool ended_ = false;
};

// Whether a child may have these namespaces. If not, the case is reported as skipped.
bool may_unshare(int namespaces);

// For a child, whose doctest assertions nobody would see.
void expect(bool condition, std::string_view what);

// Applies lines of JSON operations, each of which must succeed.
void run(const Table& table, std::string_view operations);
std::string dump_of(const Table& table);
// A write that changes nothing, but recovers as any write does.
void recover(const Table& table);
// Empty if the table is sound.
std::string problems_of(const Table& table);

// Takes every free block, so that the table has no memory for a record of any size. Returns the
// offsets of the whole frames among them.
std::vector<std::uint64_t> exhaust_memory(const Table& table);

// The bytes of a table that nobody is writing.
using Image = std::string;
Image image_of(const std::string& path);
// In a new file: attachments to the old one keep that.
void restore(const std::string& path, const Image& image);
Image from_another_boot(Image image);

}  // namespace berth::test
