#pragma once

// A new file that takes its real name only once it is whole.
//
// Until then it has no name at all, so a maker that dies leaves nothing. Where the file system
// cannot do that it has a hidden name, and the next maker in that folder removes those whose own
// makers have died.

#include "system.hpp"

namespace berth::store {

class StagedFile {
 public:
  // Makes the file in the folder of `path`. `what` opens the message of any failure.
  StagedFile(std::string path, std::string what);
  StagedFile(const StagedFile&) = delete;
  StagedFile& operator=(const StagedFile&) = delete;
  ~StagedFile();

  [[nodiscard]] const Descriptor& file() const { return file_; }

  // Gives the file its name, or throws ErrorCode::conflict if the name is taken.
  void publish();
  // Gives the file its name, in place of any file that has it.
  void replace();

 private:
  void create_hidden();
  void remove_abandoned() const;
  [[nodiscard]] std::string fresh_hidden_path() const;
  void link_as(const std::string& path) const;

  std::string path_;
  std::string folder_;
  std::string what_;
  Descriptor file_;
  std::string hidden_path_;  // empty while it has none
};

}  // namespace berth::store
