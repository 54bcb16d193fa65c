#pragma once

// Queue mapping: which queue an application belongs to, by the rules of Hadoop's Capacity and Fair
// schedulers. The queues' sizes are read too, and their ACLs are not.

#include <berth/cluster.hpp>
#include <berth/error.hpp>
#include <berth/export.hpp>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace berth::queues {
struct Config;
}

namespace berth::inline BERTH_ABI {

// An error or a warning about a configuration.
struct QueueFinding {
  bool error = false;
  std::string file{};
  std::size_t line = 0;  // from 1; 0: not about one line
  std::size_t rule = 0;  // from 1; 0: not about one rule
  std::string text{};    // the rule's
  std::string message{};
};

// One line: "FILE:LINE: warning: rule 2 'u:bob:tmp': MESSAGE".
BERTH_API std::string to_string(const QueueFinding& finding);

// A configuration that cannot be used. what() has every error, one a line.
class BERTH_API QueueError : public Error {
 public:
  explicit QueueError(std::vector<QueueFinding> findings, ErrorCode code = ErrorCode::syntax);

  // The warnings too.
  [[nodiscard]] const std::vector<QueueFinding>& findings() const noexcept { return *findings_; }

 private:
  std::shared_ptr<const std::vector<QueueFinding>> findings_;
};

// What became of one rule.
struct QueueStep {
  enum class Outcome : std::uint8_t {
    bypassed,  // no rule was tried: the application names a queue, and the override flag is off
    did_not_match,
    set_default,
    fell_through,
    fell_back,  // the rule's own queue failed, so the default queue was chosen
    chosen,
    rejected,
  };

  std::size_t rule = 0;
  std::string text{};
  Outcome outcome = Outcome::did_not_match;
  std::string detail{};
};

// The enumerator's name, such as "fell_through".
BERTH_API std::string_view to_string(QueueStep::Outcome outcome) noexcept;

struct QueueResolution {
  // The rules' own answer. The scheduler then finds a queue for an application that no rule placed,
  // and may still refuse one that a rule did.
  enum class Mapping : std::uint8_t { queue, rejected, no_rule };
  Mapping mapping = Mapping::no_rule;
  std::string mapped_queue{};

  std::string queue{};  // the final answer, a full path; empty if rejected
  bool creates = false;
  std::optional<std::string> rejection{};
  std::vector<QueueStep> trace{};
};

struct QueueConversion {
  std::string json{};
  std::vector<QueueFinding> warnings{};  // where an answer may change
};

struct QueueText {
  std::string config{};                // a capacity-scheduler.xml or a fair-scheduler.xml
  std::optional<std::string> rules{};  // in any format, not blank; they replace config's

  friend bool operator==(const QueueText&, const QueueText&) = default;
};

// A queue tree and its rules. Immutable: copies share it, and any number of threads may use it.
class BERTH_API QueueRules {
 public:
  // Gives the text of the file at a path, or throws an Error.
  using FileReader = std::function<std::string(const std::string& path)>;

  // All throw QueueError for bad contents. Only `read` opens a mapping-rule-json-file, and only
  // with a `reader`, which then reads every file, does it follow an xi:include of a local file.
  static QueueRules read(const std::string& config_path, const std::string& rules_path = {},
                         const FileReader& reader = {});
  static QueueRules parse(const QueueText& text);

  [[nodiscard]] const std::vector<QueueFinding>& warnings() const noexcept;
  [[nodiscard]] std::size_t rule_count() const noexcept;
  [[nodiscard]] std::size_t queue_count() const noexcept;
  // Self-contained, and without what Berth does not read. It parses to the same rules.
  [[nodiscard]] const QueueText& text() const noexcept;

  // From the application's user, groups, name and queue, as if no queue had been created yet.
  [[nodiscard]] QueueResolution resolve(const Application& application) const;
  // The rules as the Capacity Scheduler's JSON.
  [[nodiscard]] QueueConversion convert() const;

 private:
  explicit QueueRules(std::shared_ptr<const queues::Config> config);
  std::shared_ptr<const queues::Config> config_;
};

}  // namespace berth::inline BERTH_ABI
