#include <berth/quantity.hpp>

#include <utility>

#include "names.hpp"

namespace berth::inline BERTH_ABI {
namespace {

struct Scale {
  long tens = 0;
  int kibis = 0;  // factors of 1024
};

constexpr std::string_view binary_prefixes = "KMGTPE";
constexpr std::size_t longest_text = 128;

[[noreturn]] void refuse_amount(std::string_view text, std::string_view why) {
  refuse("quantity " + quote(text) + " " + std::string(why));
}

std::optional<Scale> read_suffix(std::string_view suffix) {
  constexpr std::string_view decimal_prefixes = "num kMGTPE";
  if (suffix.empty()) return Scale{};
  if (const auto at = decimal_prefixes.find(suffix[0]);
      suffix.size() == 1 && suffix != " " && at != std::string_view::npos) {
    return Scale{.tens = (3 * static_cast<long>(at)) - 9};
  }
  if (const auto at = binary_prefixes.find(suffix[0]);
      suffix.substr(1) == "i" && at != std::string_view::npos) {
    return Scale{.kibis = static_cast<int>(at) + 1};
  }
  if (suffix[0] != 'e' && suffix[0] != 'E') return std::nullopt;
  const auto exponent = number_in_label(suffix.substr(1));
  if (!exponent || !std::in_range<int>(*exponent)) return std::nullopt;
  return Scale{.tens = *exponent};
}

// Long multiplication in decimal, so that no digit is lost before the one rounding.
void multiply_by_1024(std::string& digits) {
  int carry = 0;
  for (std::size_t at = digits.size(); at-- > 0;) {
    carry += (digits[at] - '0') * 1024;
    digits[at] = static_cast<char>('0' + (carry % 10));
    carry /= 10;
  }
  digits.insert(0, std::to_string(carry));
}

// digits x 10^tens, rounded up; nothing if that is past int64.
std::optional<std::int64_t> shift_up(std::string_view digits, long tens) {
  if (digits.find_first_not_of('0') == std::string_view::npos) return 0;
  const auto size = static_cast<long>(digits.size());
  std::int64_t value = 0;
  for (long at = 0; at < size + tens; ++at) {
    const int digit = at < size ? digits[at] - '0' : 0;
    if (__builtin_mul_overflow(value, 10, &value) || __builtin_add_overflow(value, digit, &value)) {
      return std::nullopt;
    }
  }
  const bool inexact =
      digits.find_first_not_of('0', std::max(size + tens, 0L)) != std::string_view::npos;
  if (__builtin_add_overflow(value, inexact ? 1 : 0, &value)) return std::nullopt;
  return value;
}

std::int64_t read_thousandths(std::string_view text, bool saturates = false) {
  if (text.size() > longest_text) refuse_amount(text, "is too long");
  const bool negative = text.starts_with('-');
  const auto unsigned_text = text.substr(negative || text.starts_with('+') ? 1 : 0);
  const auto number = unsigned_text.substr(0, unsigned_text.find_first_not_of("0123456789."));
  auto scale = read_suffix(unsigned_text.substr(number.size()));

  std::string digits(number);
  const auto points = std::erase(digits, '.');
  if (!scale || digits.empty() || points > 1) {
    refuse_amount(text, "is malformed: write a number such as 2, 0.5, 500m, 4G or 128Gi");
  }
  if (points == 1) scale->tens -= static_cast<long>(digits.size() - number.find('.'));
  for (int i = 0; i < scale->kibis; ++i) multiply_by_1024(digits);

  const auto value = shift_up(digits, scale->tens + 3);
  if (negative && value != 0) refuse_amount(text, "is negative");
  if (!value && !saturates)
    refuse_amount(text, "is too large: the most is 9223372036854775807m, about 8Pi");
  return value.value_or(INT64_MAX);
}

// Going through the shortest decimal form makes 0.1 mean 100m, not a hair more.
std::string shortest_form(double units) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.begin(), text.end(), units).ptr};
}

}  // namespace

Quantity::Quantity(std::string_view text) : thousandths_(read_thousandths(text)) {}

Quantity::Quantity(double units) : Quantity(shortest_form(units)) {}

Quantity Quantity::from_thousandths(std::int64_t thousandths) {
  if (thousandths < 0) refuse_amount(std::to_string(thousandths) + "m", "is negative");
  Quantity quantity;
  quantity.thousandths_ = thousandths;
  return quantity;
}

Quantity Quantity::saturating(std::string_view text) {
  return from_thousandths(read_thousandths(text, true));
}

std::string Quantity::to_string() const {
  if (thousandths_ % 1000 != 0) return std::to_string(thousandths_) + "m";
  std::int64_t units = thousandths_ / 1000;
  std::size_t kibis = 0;
  for (; units != 0 && units % 1024 == 0; ++kibis) units /= 1024;
  if (kibis == 0) return std::to_string(units);
  return std::to_string(units) + binary_prefixes[kibis - 1] + "i";
}

}  // namespace berth::inline BERTH_ABI
