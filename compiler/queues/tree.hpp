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
  bool stopped = false;
  std::size_t creation_depth = 2;  // how many levels may be created below a declared queue
  PartitionAccess access{};
  PartitionAccess access_of_created{};

  [[nodiscard]] bool creates() const {
    return kind == QueueKind::managed_parent || kind == QueueKind::auto_parent;
  }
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

  [[nodiscard]] const Queues& queues() const { return queues_; }
  [[nodiscard]] const Queue* find(std::string_view path) const;
  [[nodiscard]] const Queue* find_declared(std::string_view path) const;

  // The full path, once a short name at the front is replaced. The queue need not exist.
  [[nodiscard]] Lookup expand(const Path& path) const;
  // The leaf that a Capacity Scheduler rule would take or create. With `extended`, a managed parent
  // creates two levels as well, and an unknown first name that may be created is put under root.
  [[nodiscard]] Lookup leaf(const Path& path, bool extended) const;
  // Why the queue at a full path, existing or to be created, takes no application; empty if it
  // does.
  [[nodiscard]] std::string refusal(std::string_view path) const;

 private:
  [[nodiscard]] std::string_view declared_ancestor(std::string_view path) const;
  [[nodiscard]] std::string creation_fault(std::string_view path) const;

  Queues queues_;
  std::multimap<std::string, std::string, std::less<>> by_short_name_;
};

}  // namespace berth::queues
