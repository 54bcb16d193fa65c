#include <cstddef>
#include <cstdint>
#include <string>
#include <variant>

#include "fuzz.hpp"
#include "kube/devices/cel.hpp"

using namespace berth::fuzz;
using namespace berth::kube;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const Device device{.driver = "d",
                             .attributes = {{"d/flag", true},
                                            {"d/index", std::int64_t{3}},
                                            {"d/model", std::string("A100")},
                                            {"d/version", SemanticVersion{"1.2.3-rc.1"}}},
                             .capacity = {{"d/memory", berth::Quantity("40Gi")}}};
  const auto run = [](const std::string& text) {
    return unless_refused([&] { return cel::compile(text)(device); });
  };
  const std::string text(as_text(data, size));
  const auto value = run(text);
  if (!value) return 0;
  const bool* answer = std::get_if<bool>(&*value);
  require(answer != nullptr || std::holds_alternative<cel::Fault>(*value), "it is a bool or fails");
  if (const auto negated = run("!(" + text + "\n)")) {
    const bool* opposite = std::get_if<bool>(&*negated);
    require(answer == nullptr ? opposite == nullptr : opposite != nullptr && *opposite != *answer,
            "its negation is the opposite, or fails too");
  }
  if (const auto absorbed = run("(" + text + "\n) || true"))
    require(std::get<bool>(*absorbed), "a true operand decides, even after an error");
  return 0;
}
