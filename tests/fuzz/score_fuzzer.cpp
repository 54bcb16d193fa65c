#include <berth/compile.hpp>

#include "fuzz.hpp"

using namespace berth::fuzz;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const auto compile = [](std::string_view text) { return berth::compile_score(text, {"zone"}); };
  if (const auto first = unless_refused([&] { return compile(as_text(data, size)); })) {
    const auto second = compile(first->canonical);
    require(second.canonical == first->canonical, "canonical text is its own canonical text");
    require(second.listing == first->listing, "canonical text compiles to the same program");
  }
  return 0;
}
