#pragma once

#include <berth/cluster.hpp>
#include <berth/export.hpp>
#include <berth/table.hpp>

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace berth::inline BERTH_ABI {

// An update is what one version changed.
struct Update {
  Version version = 0;
  // These are JSON operations, without line breaks. There is one, a `batch` if need be, unless that
  // would pass the limits on a line or a batch.
  std::vector<std::string> operations{};
};

// A table's committed changes, in order and with none left out. It never slows a writer, and needs
// only a read-only Table. One thread at a time. To copy a table and keep the copy current:
//
//   Feed feed{table, table.dump(apply)};
//   while (auto update = feed.next(1h)) std::ranges::for_each(update->operations, apply);
class BERTH_API Feed {
 public:
  // Follows the changes from now on.
  explicit Feed(const Table& table);
  // Follows the changes after a version. Throws ErrorCode::fell_behind if the log has lost some.
  Feed(Table table, Version after);

  // Returns the next version, or nothing at the timeout; it waits as Table::wait does. Throws
  // ErrorCode::fell_behind if the change log no longer has it: start again from a dump.
  std::optional<Update> next(std::chrono::milliseconds timeout = {});

  // Returns the last version that the feed gave, or the one that it started after.
  [[nodiscard]] Version version() const { return version_; }

 private:
  Table table_;
  Version version_;
  std::uint64_t cursor_ = 0;
};

}  // namespace berth::inline BERTH_ABI
