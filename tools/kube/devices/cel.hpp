#pragma once

// Compiles the part of CEL that device selectors use. Types are tested as a selector runs, since
// the API server has checked all that can be checked before.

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

// A program returns a bool or a Fault.
using Program = std::function<Value(const Device&)>;

// This and the program throw an Error for what is past a limit, or is not CEL that Berth knows.
Program compile(std::string_view expression);

}  // namespace berth::kube::cel
