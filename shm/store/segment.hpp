#pragma once

// The table's file and its mapping. The whole address range is mapped once; the file grows under
// it, always by posix_fallocate, so that a full file system is an error and never a SIGBUS.

#include <berth/status.hpp>

#include <memory>

#include "layout.hpp"
#include "staged_file.hpp"
#include "system.hpp"

namespace berth::store {

enum class Access : std::uint8_t { read_write, read_only };

// A table from an earlier boot may have been cut off in mid-write by a loss of power.
enum class Boot : std::uint8_t { current, any };

class Segment {
 public:
  // Makes an empty segment, which takes its name at publish().
  static Segment create(std::string_view name, const CreateOptions& options);
  // The segment that this opens may be of an earlier format: see format().
  static Segment open(std::string_view name, Access access, Boot boot = Boot::current);
  static void destroy(std::string_view name, bool cuts_off);

  // Gives a new segment its name, or throws if the name is taken.
  void publish();

  // Makes an empty segment that is not yet published, with this one's rings and permissions.
  [[nodiscard]] Segment create_successor(std::uint64_t max_heap_bytes) const;
  // Makes an empty segment in private memory. Once that is filled, seal() makes it read-only.
  [[nodiscard]] Segment create_private(std::uint64_t max_heap_bytes) const;
  void seal();
  // Retires this segment, whose writer lock the caller holds, and gives its name to the successor.
  void hand_over_to(Segment& successor) const;

  // Backs at least this much of the heap. The caller holds the writer lock.
  void grow(std::uint64_t heap_bytes) const;

  // Asks the kernel to map these bytes of the file now. One before Linux 5.14 does nothing.
  void populate(std::uint64_t offset, std::uint64_t bytes) const;

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] Access access() const { return access_; }
  [[nodiscard]] const Descriptor& file() const { return file_; }
  [[nodiscard]] const Memory& memory() const { return memory_; }
  [[nodiscard]] std::uint32_t format() const { return memory_.header->identity.format; }
  // A segment loses its name when its table is destroyed or replaced.
  [[nodiscard]] bool has_its_name() const;
  [[nodiscard]] bool is_of_this_boot() const { return of_this_boot_; }
  [[nodiscard]] std::uint64_t file_bytes() const;
  [[nodiscard]] std::uint64_t max_file_bytes() const;

 private:
  static Segment lay_out(std::string_view name, Descriptor file, Identity identity);
  Segment(std::string_view name, Descriptor file, const Identity& identity, Access access);

  std::string name_;
  Access access_;
  Descriptor file_;
  std::unique_ptr<StagedFile> staged_;  // until it is published
  std::shared_ptr<std::byte> mapping_;  // its first byte, which keeps it mapped
  Memory memory_;
  bool of_this_boot_ = true;
};

}  // namespace berth::store
