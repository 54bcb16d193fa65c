#pragma once

#include <berth/export.hpp>

#include <compare>
#include <concepts>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace berth::inline BERTH_ABI {

// An amount of a resource: never negative, exact to a thousandth, and rounded up to one.
// It converts from a number or from a Kubernetes quantity ("500m", "128Gi", "1e3"), and throws
// ErrorCode::invalid_argument for one that is malformed, negative or past int64 thousandths.
class BERTH_API Quantity {
 public:
  constexpr Quantity() = default;
  Quantity(std::string_view text);
  Quantity(const char* text) : Quantity(std::string_view(text)) {}
  Quantity(const std::string& text) : Quantity(std::string_view(text)) {}
  Quantity(double units);
  template <std::integral Units>
  Quantity(Units units) : Quantity(std::to_string(units)) {}
  Quantity(bool) = delete;
  Quantity(char) = delete;  // '2' would be 50

  static Quantity from_thousandths(std::int64_t thousandths);
  // Kubernetes admits amounts that are too large for a Quantity. This makes them the most that it
  // holds.
  static Quantity saturating(std::string_view text);

  [[nodiscard]] constexpr std::int64_t thousandths() const noexcept { return thousandths_; }

  // A short form that reads back to the same value: "32", "500m", "128Gi".
  [[nodiscard]] std::string to_string() const;

  friend auto operator<=>(const Quantity&, const Quantity&) = default;

 private:
  std::int64_t thousandths_ = 0;
};

// Amounts by resource name. Any name will do: "cpu", "memory", "nvidia.com/gpu".
using Resources = std::map<std::string, Quantity, std::less<>>;

}  // namespace berth::inline BERTH_ABI
