#pragma once

// Compiles each selector once, and runs it once for each distinct device. Threads may not share it.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <unordered_map>

#include "cel.hpp"

namespace berth::kube {

struct Verdict {
  enum class Answer : std::uint8_t { no, yes, error, unknown };

  Answer answer = Answer::no;
  std::string cause{};  // An error and an unknown answer have one.

  friend bool operator==(const Verdict&, const Verdict&) = default;
};

class DeviceSelector {
 public:
  explicit DeviceSelector(const std::string& expression);

  // Says what Berth cannot compile in the selector, or nothing. Only then may it be asked.
  [[nodiscard]] const std::string& unknown() const { return unknown_; }
  Verdict verdict_on(const Device& device);

 private:
  cel::Program program_;
  std::string unknown_;
  std::unordered_map<std::size_t, Verdict> verdicts_;  // The key is a device's fingerprint.
};

class SelectorCache {
 public:
  std::shared_ptr<DeviceSelector> find(const std::string& expression);

 private:
  std::unordered_map<std::string, std::shared_ptr<DeviceSelector>> selectors_;
};

}  // namespace berth::kube
