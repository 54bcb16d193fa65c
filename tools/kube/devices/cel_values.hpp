#pragma once

// These are the values that a device selector works on, and its operators and functions.

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "kube/model/devices.hpp"

namespace berth::kube::cel {

// In CEL an error is a value, which `&&` and `||` pass over if another operand decides.
struct Fault {
  std::string message{};
};

// This is `device.attributes` or `device.capacity`, or with a prefix the part for one domain.
struct Names {
  const Attributes* all = nullptr;
  std::string prefix{};
};

using Value =
    std::variant<bool, std::int64_t, std::string, SemanticVersion, Quantity, Names, Fault>;
using Operands = std::span<const Value>;

struct Function {
  std::string_view name;  // A method's name starts with a dot, and its receiver is an operand.
  std::size_t operands;   // It is 0 if any number will do.
  // No operand is a Fault. It throws std::bad_variant_access for one of the wrong type, and an
  // Error for what Kubernetes can work out and Berth cannot.
  Value (*apply)(Operands);
};

// Returns null if Berth knows no such function.
const Function* find_function(std::string_view name, std::size_t operands);

}  // namespace berth::kube::cel
