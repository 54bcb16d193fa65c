#pragma once

// A guard is a limit that a running container puts on newcomers to its domain. Each distinct guard
// is a term of its holders, on a shelf that a newcomer can find from one of its own anchors.

#include <berth/request.hpp>

#include "requirement.hpp"
#include "table/layout.hpp"

namespace berth::table {

struct Guard {
  enum class Binds : char { all = 'a', app = 's', other_apps = 'o', tagged_apps = 't' };

  Binds binds = Binds::all;
  std::string owner{};  // The application, the excluded application, or the application tag.
  std::string tag{};    // The target, without its namespace.
  std::string scope{};
  std::int64_t most = 0;  // The limit on such containers in a holder's domain, with the newcomer.
  std::vector<Requirement> requirements{};  // Only a target in brackets has these.

  // "None of another application" is one term, whichever applications hold it: each leaves out its
  // own. So it is stored, and found, without an owner.
  [[nodiscard]] bool is_shared() const { return binds == Binds::other_apps && most == 0; }

  friend auto operator<=>(const Guard&, const Guard&) = default;
};

// A newcomer is the container that wants a node, as guards see it.
struct Newcomer {
  std::string_view app;
  std::span<const std::string> app_tags;
  std::span<const std::string> tags;  // sorted
  const ContainerLabels& labels;
};

// Returns whether the newcomer's application is in the namespace that `whom` and `owner` describe.
bool is_among(Guard::Binds whom, std::string_view owner, const Newcomer& newcomer);
bool binds(const Guard& guard, const Newcomer& newcomer);

// Returns the key of the guard's term.
std::string guard_key(const Guard& guard);
// Returns the keys sorted, without repeats.
std::vector<std::string> guard_keys(std::span<const Guard> guards);
Guard guard_from_key(std::string_view key);
// Returns the keys of the shelves on which the guard may stand.
std::vector<std::string> guard_shelf_keys(const Guard& guard);
// Returns the shelves that may have a guard against the newcomer. The thread's next call reuses it.
std::span<const store::Key> guard_shelves(const Newcomer& newcomer);

// Returns the guards on those shelves that bind the newcomer, sorted.
std::vector<Guard> guards_against(const Snapshot& view, const Newcomer& newcomer,
                                  std::span<const store::Key> shelves);

// Returns the ids of the applications that hold the guard, sorted.
std::vector<std::string> holders_of(const Snapshot& view, const Guard& guard);

}  // namespace berth::table
