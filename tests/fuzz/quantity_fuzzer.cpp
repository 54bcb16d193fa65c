#include <berth/quantity.hpp>

#include "fuzz.hpp"

using namespace berth::fuzz;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const auto amount = unless_refused([&] { return berth::Quantity(as_text(data, size)); });
  if (!amount) return 0;
  require(amount->thousandths() >= 0, "an amount is never negative");
  require(berth::Quantity(amount->to_string()) == *amount, "an amount reads back as it prints");
  return 0;
}
