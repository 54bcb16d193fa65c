#pragma once

// The tree holds the queues, declared and created, and says which one a target leads to.

#include "queue_settings.hpp"
#include "queues/text.hpp"

namespace berth::queues {

inline constexpr std::string_view root = "root";

enum class QueueKind : std::uint8_t {
  leaf,
  parent,
  managed_parent,  // It has auto-create-child-queue, and creates leaves.
  auto_parent,     // It has auto-queue-creation-v2 or is a Fair parent, and creates parents too.
};

struct Queue {
  QueueKind kind = QueueKind::leaf;
  bool created = false;
  bool reservable = false;         // Its applications go to its reservation_default().
  std::size_t creation_depth = 2;  // A declared queue may create this many levels below it.
  std::optional<std::size_t> most_children{};

  [[nodiscard]] bool creates() const {
    return kind == QueueKind::managed_parent || kind == QueueKind::auto_parent;
  }
};

// These are what a configuration says of the applications in one queue.
struct Settings {
  PartitionAccess access{};
  std::string stopped{};  // This names the stopped queue at or above this one, if any.
  std::string fault{};    // This says why the queue cannot be created, if it cannot.
};

// These are the settings of a queue, and of the leaves below it that have none of their own.
struct SubtreeSettings {
  Settings own{};
  std::vector<Settings> below{};  // There is one a level, and the last holds for all deeper.
};

// Each of those who ask for a leaf may create different queues.
enum class Requester : std::uint8_t {
  rule,           // It creates two levels, or one under a managed parent.
  extended_rule,  // It creates two under any parent, and an unknown first name under root.
  application,    // It creates as deep as the tree allows.
};

enum class Variable : std::uint8_t {
  none,
  user,
  primary_group,
  secondary_group,
  application,
  specified,
  default_queue,
};

// "%user", and so on.
std::string_view spelling(Variable variable);
// The variable that `text` begins with.
Variable leading_variable(std::string_view text);

// One dot-separated part of a target. In a Fair Scheduler rule, the result of one <rule> element.
struct Segment {
  Variable variable = Variable::none;
  std::string text{};   // when there is no variable
  bool create = false;  // whether the queue that it names may be missing

  [[nodiscard]] bool is_variable() const { return variable != Variable::none; }
};

using Target = std::vector<Segment>;

// Appends each dot-separated part of `text`.
void extend(Target& target, std::string_view text, bool create);
// Without create marks.
std::string spelling(const Target& target);
// The segments before the first variable.
Target fixed_prefix(const Target& target);
bool is_fixed(const Target& target);
bool uses(const Target& target, Variable variable);

// Where a Fair Scheduler rule takes `name` to be.
std::string under_root(std::string_view name);
// The root's parent is empty.
std::string_view parent_of(std::string_view path);
std::string_view short_name(std::string_view path);
// The root's depth is 1.
std::size_t depth_of(std::string_view path);
// Names the leaf that takes a reservable queue's applications when they have no reservation.
std::string reservation_default(std::string_view path);

// A lookup gives a full path, or says why there is none.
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
  // Returns the path for a new child of `parent`, or reports an error and returns none.
  std::string child_path(std::string_view parent, std::string_view name, const Origin& origin,
                         Findings& findings) const;
  // The parent must have been declared. Declaring a queue again returns it as it is.
  Queue& declare(const std::string& path);
  // Adds a leaf and its missing parents, or returns false if it exists or has no place here.
  bool create(std::string_view path);
  void forget_created();
  void set_settings(const std::string& path, SubtreeSettings settings);

  [[nodiscard]] const auto& queues() const { return queues_; }
  // The settings are in order of path, so a parent precedes its children.
  [[nodiscard]] const auto& settings() const { return settings_; }
  [[nodiscard]] const Queue* find(std::string_view path) const;
  [[nodiscard]] const Queue* find_declared(std::string_view path) const;
  // Returns the nearest declared queue at or above `path`.
  [[nodiscard]] std::string_view declared_ancestor(std::string_view path) const;

  // These two take a target whose variables have been replaced.
  // Returns the full path, with a short name at the front replaced. The queue need not exist.
  [[nodiscard]] Lookup expand(const Target& path) const;
  // Returns the Capacity Scheduler's leaf that `requester` would take or create.
  [[nodiscard]] Lookup leaf(const Target& path, Requester requester) const;
  // Says why the queue at a full path, existing or to be created, takes no application, or nothing
  // if it does.
  [[nodiscard]] std::string refusal(std::string_view path) const;

 private:
  [[nodiscard]] const Settings& settings_of(std::string_view path) const;
  [[nodiscard]] std::string creation_fault(std::string_view path) const;

  std::map<std::string, Queue, std::less<>> queues_;
  std::multimap<std::string, std::string, std::less<>> by_short_name_;
  std::map<std::string, std::size_t, std::less<>> child_counts_;
  std::map<std::string, SubtreeSettings, std::less<>> settings_;
};

}  // namespace berth::queues
