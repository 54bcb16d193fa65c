#include <set>

#include "fuzz.hpp"
#include "inventory/inventory.hpp"
#include "names.hpp"
#include "text.hpp"

using namespace berth::fuzz;
using berth::inventory::Format;

// The input is tried in every format.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  // The command decodes a file, or refuses it, before any reader sees the text.
  if (!berth::is_utf8(as_text(data, size))) return 0;

  for (const auto format :
       {Format::json, Format::yaml, Format::csv, Format::tsv, Format::topology}) {
    const auto inventory =
        unless_refused([&] { return berth::inventory::read("f", as_text(data, size), format); });
    if (!inventory) continue;
    std::set<std::string> names;
    for (const auto& [update, line] : inventory->nodes) {
      berth::check_name("the node's name", update.name);  // throws if the table would refuse it
      require(names.insert(update.name).second, "each node is listed once");
    }
  }
  return 0;
}
