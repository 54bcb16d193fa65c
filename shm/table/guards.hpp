#pragma once

// A guard is a limit that a running container puts on newcomers to its domain. Each distinct guard
// is a column that counts its holders, in a family that a newcomer can find from its own tags.

#include <compare>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "layout.hpp"

namespace berth::table {

struct Guard {
  enum class Binds : char { all = 'a', app = 's', other_apps = 'o', tagged_apps = 't' };

  Binds binds = Binds::all;
  std::string owner{};  // the application, the one left out, or the application tag
  std::string tag{};    // "*" is any container
  std::string scope{};
  std::int64_t most = 0;  // such containers in a holder's domain, the newcomer included

  friend auto operator<=>(const Guard&, const Guard&) = default;
};

// Who wants a node.
struct Newcomer {
  std::string_view app;
  std::span<const std::string> app_tags;
  std::span<const std::string> tags;
};

bool binds(const Guard& guard, const Newcomer& newcomer);

std::string guard_key(const Guard& guard);
Guard guard_from_key(std::string_view key);
std::string family_key(const Guard& guard);

// Every guard in the table that binds the newcomer, in order.
std::vector<Guard> guards_against(const Snapshot& view, const Newcomer& newcomer);

}  // namespace berth::table
