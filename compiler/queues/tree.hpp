#pragma once

// The queues, declared and created, and how a name leads to one.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "partition_access.hpp"

namespace berth::queues {

inline constexpr std::string_view root = "root";

enum class QueueKind : std::uint8_t {
  leaf,
  parent,
  managed_parent,  // auto-create-child-queue: creates leaves
  auto_parent,     // auto-queue-creation-v2, and every Fair Scheduler parent: creates parents too
};

struct Queue {
  QueueKind kind = QueueKind::leaf;
  bool created = false;
  bool reservable = false;         // a parent whose applications go to its reservation_default()
  std::size_t creation_depth = 2;  // how many levels may be created below a declared queue
  std::optional<std::size_t> most_children{};

  [[nodiscard]] bool creates() const {
    return kind == QueueKind::managed_parent || kind == QueueKind::auto_parent;
  }
};

// What a configuration says of the applications in one queue.
struct Settings {
  PartitionAccess access{};
  std::string stopped{};  // the stopped queue at or above this one; empty if there is none
  std::string fault{};    // why the queue cannot be created; empty if it can
};

// The settings of a queue, and of the leaves below it that have none of their own.
struct SubtreeSettings {
  Settings own{};
  std::vector<Settings> below{};  // by level; the last also holds for every deeper level
};

// Who asks for a leaf. Each may create different queues.
enum class Requester : std::uint8_t {
  rule,           // two levels, or one under a managed parent
  extended_rule,  // two levels under either kind of parent, and an unknown first name under root
  application,    // as deep as the tree allows
};

// A path whose variables have been replaced.
struct Name {
  std::string text{};
  bool create = false;
};
using Path = std::vector<Name>;

// Appends each dot-separated part of `text`.
void extend(Path& path, std::string_view text, bool create);
std::string spelling(const Path& path);
// Empty for the root.
std::string_view parent_of(std::string_view path);
std::string_view short_name(std::string_view path);
// The root's is 1.
std::size_t depth_of(std::string_view path);
// The name of the leaf that takes a reservable queue's applications when they have no reservation.
std::string reservation_default(std::string_view path);
// Why no queue can have this as a segment; empty if one can.
std::string name_fault(std::string_view name);

// A full path, or why there is none.
struct Lookup {
  std::string path{};
  std::string failure{};

  [[nodiscard]] bool found() const { return failure.empty(); }
};

inline Lookup failed(std::string why) {
  return {.failure = std::move(why)};
}

class QueueTree {
 public:
  using Queues = std::map<std::string, Queue, std::less<>>;

  // The parent must have been declared. Declaring a queue again returns it as it is.
  Queue& declare(const std::string& path);
  // Adds a leaf and its missing parents. False, adding nothing, if it exists or has no place here.
  bool create(std::string_view path);
  void forget_created();
  void set_settings(const std::string& path, SubtreeSettings settings);

  [[nodiscard]] const Queues& queues() const { return queues_; }
  // By path, so a parent precedes its children.
  [[nodiscard]] const auto& settings() const { return settings_; }
  [[nodiscard]] const Queue* find(std::string_view path) const;
  [[nodiscard]] const Queue* find_declared(std::string_view path) const;
  // The nearest declared queue at or above `path`.
  [[nodiscard]] std::string_view declared_ancestor(std::string_view path) const;

  // The full path, once a short name at the front is replaced. The queue need not exist.
  [[nodiscard]] Lookup expand(const Path& path) const;
  // The Capacity Scheduler's leaf that `asker` would take or create.
  [[nodiscard]] Lookup leaf(const Path& path, Requester requester) const;
  // Why the queue at a full path, existing or to be created, takes no application; empty if it
  // does.
  [[nodiscard]] std::string refusal(std::string_view path) const;

 private:
  [[nodiscard]] const Settings& settings_of(std::string_view path) const;
  [[nodiscard]] std::string creation_fault(std::string_view path) const;

  Queues queues_;
  std::multimap<std::string, std::string, std::less<>> by_short_name_;
  std::map<std::string, std::size_t, std::less<>> child_counts_;
  std::map<std::string, SubtreeSettings, std::less<>> settings_;
};

}  // namespace berth::queues
