#pragma once

#include <string>

namespace berth::tools {

// All the bytes of a file, or of standard input for "-".
std::string read_input(const std::string& path);

// What messages call it.
std::string input_name(const std::string& path);

}  // namespace berth::tools
