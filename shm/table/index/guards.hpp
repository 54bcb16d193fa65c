#pragma once

// A guard is a limit that a running container puts on newcomers to its domain. Each distinct guard
// is a term of its holders, on a shelf that a newcomer can find from one of its own anchors.

#include <berth/request.hpp>

#include <compare>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "requirement.hpp"
#include "table/layout.hpp"

namespace berth::table {

struct Guard {
  enum class Binds : char { all = 'a', app = 's', other_apps = 'o', tagged_apps = 't' };

  Binds binds = Binds::all;
  std::string owner{};  // the application, the one left out, or the application tag
  std::string tag{};    // any target, without its namespace
  std::string scope{};
  std::int64_t most = 0;  // such containers in a holder's domain, the newcomer included
  std::vector<Requirement> requirements{};  // of a target in brackets

  // "None of another application" is one term, whichever applications hold it: each leaves out its
  // own. So it is stored, and found, without an owner.
  [[nodiscard]] bool is_shared() const { return binds == Binds::other_apps && most == 0; }

  friend auto operator<=>(const Guard&, const Guard&) = default;
};

// Who wants a node.
struct Newcomer {
  std::string_view app;
  std::span<const std::string> app_tags;
  std::span<const std::string> tags;  // sorted
  const ContainerLabels& labels;
};

// Whether a namespace has the newcomer.
bool is_among(Guard::Binds whom, std::string_view owner, const Newcomer& newcomer);
bool binds(const Guard& guard, const Newcomer& newcomer);

// The key of its term.
std::string guard_key(const Guard& guard);
// Each once.
std::vector<std::string> guard_keys(std::span<const Guard> guards);
Guard guard_from_key(std::string_view key);
// The shelves on which it may stand.
std::vector<std::string> guard_shelf_keys(const Guard& guard);
// The shelves on which one that binds the newcomer may stand. Valid until the thread's next call.
std::span<const store::Key> guard_shelves(const Newcomer& newcomer);

// Every guard on the shelves that binds the newcomer, in order.
std::vector<Guard> guards_against(const Snapshot& view, const Newcomer& newcomer,
                                  std::span<const store::Key> shelves);

// The applications that hold the guard, in order.
std::vector<std::string> holders_of(const Snapshot& view, const Guard& guard);

}  // namespace berth::table
