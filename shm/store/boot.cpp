#include "boot.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include <cstdlib>
#include <ctime>
#include <tuple>

namespace berth::store {
namespace {

using BootId = decltype(Identity::boot_id);

// Returns all zeros if /proc does not show the boot id.
BootId current_boot_id() {
  BootId id{};
  const auto file = Descriptor::try_open("/proc/sys/kernel/random/boot_id", O_RDONLY);
  return file && ::read(file.number(), id.data(), id.size()) > 0 ? id : BootId{};
}

// A step of the system clock moves the time of boot, so that time is only the last resort.
std::int64_t boot_time_s() {
  timespec up{};
  ::clock_gettime(CLOCK_BOOTTIME, &up);
  return std::time(nullptr) - up.tv_sec;
}

// What tells the file from any copy of it; empty if nothing does. An inode number is not enough,
// since tmpfs gives out the same ones in each boot.
std::string inode_identity(const Descriptor& file) {
  struct statx status{};
  if (::statx(file.number(), "", AT_EMPTY_PATH, STATX_INO | STATX_BTIME, &status) == 0 &&
      (status.stx_mask & STATX_BTIME) != 0) {
    return fmt::format("{} {} {}", status.stx_ino, status.stx_btime.tv_sec,
                       status.stx_btime.tv_nsec);
  }
  // Before Linux 5.18 tmpfs has no birth time, but its handles have a random part.
  alignas(file_handle) std::array<char, sizeof(file_handle) + MAX_HANDLE_SZ> memory{};
  auto* handle = reinterpret_cast<file_handle*>(memory.data());
  handle->handle_bytes = MAX_HANDLE_SZ;
  int mount = 0;
  if (::name_to_handle_at(file.number(), "", handle, &mount, AT_EMPTY_PATH) != 0) return {};
  return {memory.data() + sizeof(file_handle), handle->handle_bytes};
}

// A birthmark covers the boot id, so that it vouches only for the header that it was written with.
std::uint64_t birthmark_of(const Descriptor& file, const BootId& boot_id) {
  std::string facts = inode_identity(file);
  if (facts.empty()) return 0;
  facts.append(boot_id.data(), boot_id.size());
  return XXH3_64bits(facts.data(), facts.size());
}

bool is_on(const Descriptor& file, std::initializer_list<std::uint32_t> file_systems) {
  struct statfs status{};
  return ::fstatfs(file.number(), &status) == 0 &&
         std::ranges::count(file_systems, static_cast<std::uint32_t>(status.f_type)) != 0;
}

// On a network file system, the lock may be another machine's.
bool is_vouched_for(const Descriptor& file) {
  return file.has_byte_locked_alone(lock_bytes::attached, 1) &&
         !is_on(file, {NFS_SUPER_MAGIC, CIFS_SUPER_MAGIC, SMB2_SUPER_MAGIC, CEPH_SUPER_MAGIC});
}

}  // namespace

void note_this_boot(Identity& identity, const Descriptor& file) {
  identity.boot_id = current_boot_id();
  identity.boot_time_s = boot_time_s();
  identity.birthmark = birthmark_of(file, identity.boot_id);
}

bool is_of_this_boot(const Identity& identity, const Descriptor& file) {
  const BootId current = current_boot_id();
  const bool ids_are_known = current != BootId{} && identity.boot_id != BootId{};
  if ((ids_are_known && identity.boot_id == current) || is_vouched_for(file)) return true;
  if (identity.birthmark == 0 || identity.birthmark != birthmark_of(file, identity.boot_id)) {
    return false;
  }
  return is_on(file, {TMPFS_MAGIC, RAMFS_MAGIC}) ||
         (!ids_are_known && std::abs(identity.boot_time_s - boot_time_s()) <= 2);
}

void vouch_for(const Descriptor& file) {
  std::ignore = file.try_lock_byte(F_RDLCK, lock_bytes::attached);
}

}  // namespace berth::store
