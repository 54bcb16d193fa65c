#include "input.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>

#include "descriptor.hpp"

namespace berth::tools {

std::string read_input(const std::string& path) {
  const std::string failure = "cannot read " + input_name(path);
  const Descriptor file(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC),
                        failure);
  std::string bytes;
  std::array<char, 1 << 16> buffer{};
  while (const auto size = checked(read(file.number(), buffer.data(), buffer.size()), failure)) {
    bytes.append(buffer.data(), static_cast<std::size_t>(size));
  }
  return bytes;
}

std::string input_name(const std::string& path) {
  return path == "-" ? "standard input" : path;
}

}  // namespace berth::tools
