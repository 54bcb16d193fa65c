#include <berth/compile.hpp>

#include <set>

#include "fuzz.hpp"
#include "roles/role_groups.hpp"

using namespace berth::fuzz;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  auto document = unless_refused([&] { return berth::roles::read_document(as_text(data, size)); });
  if (!document) return 0;
  std::set<std::string> tags;
  for (const auto& group : document->groups) {
    require(tags.insert(group.tag()).second, "each group has a tag of its own");
    if (!group.selector.empty()) berth::compile_selector(group.selector);  // throws if it is bad
    unless_refused([&] { return parse_constraints(group, {}, document->warnings); });
  }
  return 0;
}
