#pragma once

#include <berth/table.hpp>

#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <string>

namespace berth::test {

// A table in a temporary file, removed when the process that made it is done with it.
class ScratchTable {
 public:
  static CreateOptions small_rings() {
    return {.max_bytes = 1 << 30, .journal_bytes = 1 << 20, .change_log_bytes = 1 << 20};
  }

  explicit ScratchTable(const CreateOptions& options = small_rings())
      : table_(Table::create(path_, options)) {}
  ScratchTable(const ScratchTable&) = delete;
  ScratchTable& operator=(const ScratchTable&) = delete;
  ~ScratchTable() {
    if (getpid() == maker_) std::remove(path_.c_str());
  }

  [[nodiscard]] const Table& table() const { return table_; }
  // For Table::open.
  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  static std::string fresh_path() {
    static std::atomic<unsigned> made = 0;
    const char* folder = std::getenv("TMPDIR");
    return std::string(folder != nullptr ? folder : "/tmp") + "/berth-test-" +
           std::to_string(getpid()) + "-" + std::to_string(made++);
  }

  pid_t maker_ = getpid();
  std::string path_ = fresh_path();
  Table table_;
};

}  // namespace berth::test
