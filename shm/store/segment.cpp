#include "segment.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <grp.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <boost/interprocess/mapped_region.hpp>

#include <bit>
#include <climits>
#include <cstdlib>
#include <cstring>

#include "boot.hpp"
#include "names.hpp"
#include "shared_bytes.hpp"

namespace berth::store {
namespace {

namespace interprocess = boost::interprocess;

constexpr std::uint64_t growth_bytes = 256 << 10;
constexpr std::uint64_t smallest_ring_bytes = 4096;
constexpr std::uint64_t largest_ring_bytes = 1 << 30;

// Boost's file_mapping opens a file by name, but a table must be mapped through the descriptor that
// was checked and locked, and a staged file has no name.
struct MappableFile {
  [[nodiscard]] interprocess::mapping_handle_t get_mapping_handle() const {
    return {.handle = descriptor, .is_xsi = false};
  }

  int descriptor;
};

// A shared-memory object is a file in /dev/shm, and only as a file can it be named atomically.
std::string path_of(std::string_view name) {
  if (name.empty() || name.find('\0') != std::string_view::npos) {
    refuse("the table's name is empty, or has a NUL character");
  }
  return (name.find('/') == std::string_view::npos ? "/dev/shm/" : "") + std::string(name);
}

// Where the file itself is, if the name is a symbolic link.
std::string real_path_of(std::string_view name) {
  std::array<char, PATH_MAX> path{};
  if (::realpath(path_of(name).c_str(), path.data()) == nullptr) {
    throw_system_error(errno, "cannot find table " + quote(name));
  }
  return path.data();
}

struct stat status_of(const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0)
    throw_system_error(errno, "cannot examine " + quote(path));
  return status;
}

std::uint64_t heap_start(const Identity& identity) {
  return header_bytes + identity.journal_bytes + identity.event_ring_bytes;
}

bool is_ring_size(std::uint64_t bytes) {
  return std::has_single_bit(bytes) && bytes >= smallest_ring_bytes && bytes <= largest_ring_bytes;
}

Identity identity_for(const CreateOptions& options) {
  if (!is_ring_size(options.journal_bytes) || !is_ring_size(options.change_log_bytes)) {
    refuse("the sizes of the journal and the change log are powers of two from 4Ki to 1Gi");
  }
  Identity identity{.magic = magic,
                    .journal_bytes = options.journal_bytes,
                    .event_ring_bytes = options.change_log_bytes};
  const auto least = heap_start(identity) + growth_bytes;
  if (options.max_bytes < least || options.max_bytes > largest_heap_bytes) {
    throw Error(ErrorCode::limit,
                fmt::format("a table's maximum size is from {} bytes (with this journal and change "
                            "log) to 32Gi, not {}",
                            least, options.max_bytes));
  }
  identity.max_heap_bytes = (options.max_bytes - heap_start(identity)) / page_bytes * page_bytes;
  return identity;
}

gid_t group_id(const std::string& name) {
  if (const auto id = parse_number<gid_t>(name)) return *id;
  std::vector<char> members(1 << 20);
  group entry{};
  group* found = nullptr;
  ::getgrnam_r(name.c_str(), &entry, members.data(), members.size(), &found);
  if (found == nullptr) throw Error(ErrorCode::not_found, "there is no group " + quote(name));
  return found->gr_gid;
}

void set_permissions(const Descriptor& file, const CreateOptions& options) {
  const bool shared = !options.group.empty();
  const unsigned mode = options.mode.value_or(shared ? 0660 : 0600);
  if (mode > 0777 || (mode & 0600) != 0600) {
    refuse(fmt::format("mode {:04o} will not do: give 0600 and any more up to 0777", mode));
  }
  if (shared && ::fchown(file.number(), -1, group_id(options.group)) != 0) {
    throw_system_error(errno, "cannot give the table to group " + quote(options.group));
  }
  if (::fchmod(file.number(), mode) != 0) throw_system_error(errno, "cannot set the table's mode");
}

int back(const Descriptor& file, std::uint64_t from, std::uint64_t to) {
  int failure = EINTR;
  while (failure == EINTR) {
    failure =
        ::posix_fallocate(file.number(), static_cast<off_t>(from), static_cast<off_t>(to - from));
  }
  return failure;
}

[[noreturn]] void refuse_table(std::string_view name, std::string_view why) {
  throw Error(ErrorCode::bad_table, fmt::format("{} {}", quote(name), why));
}

Descriptor open_table_file(std::string_view name, int flags) {
  const auto path = path_of(name);
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0 && errno == ENOENT) {
    throw Error(ErrorCode::not_found,
                "there is no table " + quote(name) + ": make one with 'berth create'");
  }
  if (status.st_mode != 0 && !S_ISREG(status.st_mode)) refuse_table(name, "is not a Berth table");
  auto file = Descriptor::open(path, flags, "cannot open table " + quote(name));
  std::array<char, magic.size()> start{};
  if (::pread(file.number(), start.data(), start.size(), 0) < 0 || start != magic) {
    refuse_table(name, "is not a Berth table");
  }
  return file;
}

void require_length(std::string_view name, const Descriptor& file, std::uint64_t bytes) {
  if (std::cmp_less(::lseek(file.number(), 0, SEEK_END), bytes)) {
    refuse_table(name, "is truncated: destroy it, create it again and apply a dump");
  }
}

Identity read_identity(std::string_view name, const Descriptor& file) {
  require_length(name, file, header_bytes);
  Identity identity;
  if (::pread(file.number(), &identity, sizeof identity, 0) < 0) {
    throw_system_error(errno, "cannot read table " + quote(name));
  }
  if (identity.format < oldest_format_version || identity.format > format_version) {
    refuse_table(
        name,
        fmt::format("has format version {}, and this release reads up to {}: upgrade Berth, or "
                    "dump it with the release that made it and apply that to a new table",
                    identity.format, format_version));
  }
  if (!is_ring_size(identity.journal_bytes) || !is_ring_size(identity.event_ring_bytes) ||
      identity.max_heap_bytes < growth_bytes || identity.max_heap_bytes > largest_heap_bytes) {
    refuse_table(name, "has a damaged header: destroy it, create it again and apply a dump");
  }
  return identity;
}

}  // namespace

Segment::Segment(std::string_view name, Descriptor file, const Identity& identity, Access access)
    : name_(name), access_(access), file_(std::move(file)) {
  const auto mode =
      access == Access::read_only ? interprocess::read_only : interprocess::read_write;
  const auto bytes = heap_start(identity) + identity.max_heap_bytes;
  try {
    const MappableFile mappable{file_.number()};
    const auto region = std::make_shared<interprocess::mapped_region>(mappable, mode, 0, bytes);
    mapping_ = {region, static_cast<std::byte*>(region->get_address())};
  } catch (const interprocess::interprocess_exception& error) {
    throw_system_error(error.get_native_error(),
                       fmt::format("cannot map table {}, whose maximum size takes {} MiB of "
                                   "address space",
                                   quote(name), bytes >> 20));
  }
  std::byte* base = mapping_.get();
  memory_ = {.header = reinterpret_cast<Header*>(base),
             .journal = reinterpret_cast<UndoRecord*>(base + header_bytes),
             .journal_records = identity.journal_bytes / sizeof(UndoRecord),
             .events = base + header_bytes + identity.journal_bytes,
             .event_ring_bytes = identity.event_ring_bytes,
             .heap = base + heap_start(identity)};
}

Segment Segment::create(std::string_view name, const CreateOptions& options) {
  const auto identity = identity_for(options);
  auto staged = std::make_unique<StagedFile>(path_of(name), "cannot create table " + quote(name));
  set_permissions(staged->file(), options);
  Segment segment = lay_out(name, staged->file().reopen(O_RDWR), identity);
  segment.staged_ = std::move(staged);
  return segment;
}

Segment Segment::lay_out(std::string_view name, Descriptor file, Identity identity) {
  identity.format = format_version;
  note_this_boot(identity, file);
  vouch_for(file);
  if (const int failure = back(file, 0, heap_start(identity) + growth_bytes)) {
    throw_system_error(failure, "cannot create table " + quote(name));
  }
  crash_point();

  Segment segment(name, std::move(file), identity, Access::read_write);
  segment.memory_.header->identity = identity;
  segment.memory_.header->backed_heap_bytes = growth_bytes;
  const ArenaState empty_arena{.top = first_block_offset};
  std::memcpy(segment.memory_.heap + arena_state.offset, &empty_arena, sizeof empty_arena);
  crash_point();
  return segment;
}

Segment Segment::open(std::string_view name, Access access, Boot boot) {
  auto file = open_table_file(name, access == Access::read_only ? O_RDONLY : O_RDWR);
  const auto identity = read_identity(name, file);
  Segment segment(name, std::move(file), identity, access);
  segment.of_this_boot_ = store::is_of_this_boot(identity, segment.file_);
  if (segment.of_this_boot_) {
    vouch_for(segment.file_);
  } else if (boot == Boot::current) {
    refuse_table(name,
                 "is from another boot, and may have been cut off in mid-write: run "
                 "'berth check --repair' on it to audit and adopt it");
  }
  require_length(name, segment.file_, segment.file_bytes());
  return segment;
}

void Segment::destroy(std::string_view name, bool cuts_off) {
  const auto file = open_table_file(name, cuts_off ? O_RDWR : O_RDONLY);
  const std::string failure = "cannot destroy table " + quote(name);
  if (::unlink(path_of(name).c_str()) != 0) throw_system_error(errno, failure);
  if (!cuts_off || status_of(file.path()).st_nlink > 0) return;  // it may have another name
  const std::uint32_t retired = 1;
  if (::pwrite(file.number(), &retired, sizeof retired, offsetof(Header, retired)) < 0) {
    throw_system_error(errno, failure);
  }
}

void Segment::publish() {
  try {
    staged_->publish();
    staged_.reset();
  } catch (const Error& error) {
    if (error.code() != ErrorCode::conflict) throw;
    throw Error(error.code(), quote(name_) + " exists: choose another name, or destroy it first");
  }
}

Segment Segment::create_successor(std::uint64_t max_heap_bytes) const {
  const auto what = "cannot rebuild table " + quote(name_);
  auto staged = std::make_unique<StagedFile>(real_path_of(name_), what);
  const Descriptor& file = staged->file();
  const struct stat old = status_of(file_.path());
  // Only root can give a file away, so for another member of the group it changes owner.
  const uid_t owner = ::geteuid() == 0 ? old.st_uid : ::geteuid();
  if (::fchown(file.number(), owner, old.st_gid) != 0 ||
      ::fchmod(file.number(), old.st_mode & 0777) != 0) {
    throw_system_error(errno, what);
  }
  Identity identity = memory_.header->identity;
  identity.max_heap_bytes = max_heap_bytes;
  if (format() == 1) {
    // Format 2's writes are longer, and none that the table took may now be too long for it.
    identity.journal_bytes = std::max<std::uint64_t>(identity.journal_bytes, 64 << 10);
  }
  Segment successor = lay_out(name_, file.reopen(O_RDWR), identity);
  successor.staged_ = std::move(staged);
  successor.memory_.header->recoveries = memory_.header->recoveries.load();
  return successor;
}

Segment Segment::create_private(std::uint64_t max_heap_bytes) const {
  Identity identity = memory_.header->identity;
  identity.journal_bytes = identity.event_ring_bytes = smallest_ring_bytes;
  identity.max_heap_bytes = max_heap_bytes;
  return lay_out(name_, Descriptor::in_memory("cannot copy table " + quote(name_)), identity);
}

void Segment::seal() {
  access_ = Access::read_only;
  memory_.header->retired = 1;  // so that each read asks its origin
}

bool Segment::has_its_name() const {
  struct stat named{};
  return ::stat(path_of(name_).c_str(), &named) == 0 &&
         named.st_ino == status_of(file_.path()).st_ino;
}

// Retiring comes first: if the caller died after renaming, writers would go on with a table that
// nobody can open. Dying before it leaves a retired table under the name, to be repaired again.
void Segment::hand_over_to(Segment& successor) const {
  if (!has_its_name()) {
    throw Error(ErrorCode::conflict, "cannot replace table " + quote(name_) +
                                         ": another table has taken its name meanwhile");
  }
  const std::uint32_t retired_before = memory_.header->retired.exchange(1);
  crash_point();
  try {
    successor.staged_->replace();
    successor.staged_.reset();
  } catch (const Error&) {
    memory_.header->retired = retired_before;
    throw;
  }
}

void Segment::grow(std::uint64_t heap_bytes) const {
  Header& header = *memory_.header;
  if (heap_bytes > header.identity.max_heap_bytes) {
    throw Error(ErrorCode::no_space,
                fmt::format("table {} cannot grow past its maximum size of {} bytes: apply its "
                            "dump to a larger one",
                            quote(name_), max_file_bytes()));
  }
  const auto wanted = std::min((heap_bytes + growth_bytes - 1) / growth_bytes * growth_bytes,
                               header.identity.max_heap_bytes);
  if (const int failure = back(file_, file_bytes(), heap_start(header.identity) + wanted)) {
    throw_system_error(failure, "table " + quote(name_) + " cannot grow");
  }
  crash_point();
  header.backed_heap_bytes.store(wanted, std::memory_order_release);
}

void Segment::populate(std::uint64_t offset, std::uint64_t bytes) const {
  ::madvise(mapping_.get() + offset, bytes, MADV_POPULATE_READ);
}

std::uint64_t Segment::file_bytes() const {
  return heap_start(memory_.header->identity) + memory_.header->backed_heap_bytes;
}

std::uint64_t Segment::max_file_bytes() const {
  return heap_start(memory_.header->identity) + memory_.header->identity.max_heap_bytes;
}

}  // namespace berth::store
