#pragma once

// Configurations for the queue tests, and short ways to ask about them.

#include <berth/queues.hpp>

#include <optional>
#include <string>
#include <vector>

namespace berth::test {

inline std::string property(const std::string& name, const std::string& value) {
  return "<property><name>yarn.scheduler.capacity." + name + "</name><value>" + value +
         "</value></property>\n";
}

// `users` creates leaves, `auto` creates two levels, and `teams` creates nothing.
inline std::string capacity(const std::string& more = {}) {
  return "<configuration>\n" + property("root.queues", "default,tmp,something,users,auto,teams") +
         property("root.users.queues", "alice,bob,jobs,admins") +
         property("root.users.admins.queues", "carol") +
         property("root.users.auto-create-child-queue.enabled", "true") +
         property("root.auto.auto-queue-creation-v2.enabled", "true") +
         property("root.teams.queues", "devs,ops") + property("root.teams.ops.queues", "dave") +
         more + "</configuration>\n";
}

inline std::string override_on() {
  return property("queue-mappings-override.enable", "true");
}

inline std::string fair(const std::string& rules) {
  return R"(<allocations><queue name="default"/><queue name="devs"/>
    <queue name="users"><queue name="bob"/></queue><queue name="ops" type="parent"/>
    <queuePlacementPolicy>)" +
         rules + "</queuePlacementPolicy></allocations>";
}

inline Application by(std::string user, std::vector<std::string> groups = {},
                      std::string queue = {}) {
  return {.user = std::move(user), .groups = std::move(groups), .queue = std::move(queue)};
}

// The final queue, or "rejected".
inline std::string answer_of(const QueueText& text, const Application& application) {
  const auto result = QueueRules::parse(text).resolve(application);
  return result.rejection ? "rejected" : result.queue;
}

inline std::string answer(const std::string& rules, const Application& application) {
  return answer_of({capacity(), rules}, application);
}

// Every error and warning, one a line.
inline std::string findings_of(const QueueText& text) {
  std::vector<QueueFinding> found;
  try {
    found = QueueRules::parse(text).warnings();
  } catch (const QueueError& error) {
    found = error.findings();
  }
  std::string lines;
  for (const auto& finding : found) lines += to_string(finding) + '\n';
  return lines;
}

inline std::string findings(const std::string& rules) {
  return findings_of({capacity(), rules});
}

// One JSON rule for everyone.
inline std::string json(const std::string& members) {
  return R"({"rules": [{"type": "user", "matches": "*", )" + members + "}]}";
}

}  // namespace berth::test
