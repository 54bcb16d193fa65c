#include "staged_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <random>
#include <tuple>

#include "layout.hpp"
#include "shared_bytes.hpp"

namespace berth::store {
namespace {

constexpr std::string_view hidden_prefix = ".berth-staged-";

bool has_a_name(const Descriptor& file) {
  struct stat status{};
  return ::fstat(file.number(), &status) == 0 && status.st_nlink > 0;
}

}  // namespace

StagedFile::StagedFile(std::string path, std::string what)
    : path_(std::move(path)), folder_(path_, 0, path_.rfind('/') + 1), what_(std::move(what)) {
  // If the folder itself is at fault, the other way fails too, and says why.
  file_ = Descriptor::try_open(folder_, O_TMPFILE | O_RDWR);
  if (!file_) create_hidden();
  crash_point();
}

StagedFile::~StagedFile() {
  if (!hidden_path_.empty()) ::unlink(hidden_path_.c_str());
}

void StagedFile::create_hidden() {
  remove_abandoned();
  // Until the file is locked, another maker may take it for abandoned.
  do {
    hidden_path_ = fresh_hidden_path();
    file_ = Descriptor::open(hidden_path_, O_CREAT | O_EXCL | O_RDWR, what_);
  } while (!file_.try_lock_byte(F_WRLCK, lock_bytes::maker) || !has_a_name(file_));
}

void StagedFile::remove_abandoned() const {
  std::error_code unreadable;
  for (const auto& entry : std::filesystem::directory_iterator(folder_, unreadable)) {
    if (!entry.path().filename().native().starts_with(hidden_prefix)) continue;
    const auto file = Descriptor::try_open(entry.path(), O_RDWR | O_NOFOLLOW);
    if (file && file.try_lock_byte(F_WRLCK, lock_bytes::maker)) ::unlink(entry.path().c_str());
  }
}

std::string StagedFile::fresh_hidden_path() const {
  std::random_device random;
  return fmt::format("{}{}{:08x}{:08x}", folder_, hidden_prefix, random(), random());
}

void StagedFile::link_as(const std::string& path) const {
  const std::string source = hidden_path_.empty() ? file_.path() : hidden_path_;
  if (::linkat(AT_FDCWD, source.c_str(), AT_FDCWD, path.c_str(), AT_SYMLINK_FOLLOW) != 0) {
    throw_system_error(errno, what_);
  }
  crash_point();
}

// Some file systems have no hard links, and others cannot rename without replacing.
void StagedFile::publish() {
  if (hidden_path_.empty() ||
      ::renameat2(AT_FDCWD, hidden_path_.c_str(), AT_FDCWD, path_.c_str(), RENAME_NOREPLACE) != 0) {
    return link_as(path_);
  }
  hidden_path_.clear();
  crash_point();
}

void StagedFile::replace() {
  // Only a file with a name can be renamed.
  if (hidden_path_.empty()) {
    remove_abandoned();
    std::ignore = file_.try_lock_byte(F_WRLCK, lock_bytes::maker);
    const std::string path = fresh_hidden_path();
    link_as(path);
    hidden_path_ = path;
  }
  if (std::rename(hidden_path_.c_str(), path_.c_str()) != 0) throw_system_error(errno, what_);
  hidden_path_.clear();
  crash_point();
}

}  // namespace berth::store
