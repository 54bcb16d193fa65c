#include <berth/limits.hpp>
#include <berth/producer.hpp>
#include <berth/queues.hpp>

#include "command.hpp"
#include "input.hpp"
#include "json_writer.hpp"
#include "terminal.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace berth::tools {
namespace {

using Findings = std::vector<QueueFinding>;

std::vector<JsonWriter> to_json(const Findings& findings, bool errors) {
  std::vector<JsonWriter> list;
  for (const auto& finding : findings) {
    if (finding.error != errors) continue;
    JsonWriter entry = JsonWriter().field("file", finding.file);
    if (finding.line != 0) entry.field("line", finding.line);
    if (finding.rule != 0) entry.field("rule", finding.rule).field("text", finding.text);
    list.push_back(entry.field("message", finding.message));
  }
  return list;
}

// What the four share: reading the configuration, and reporting what is wrong with it.
class QueuesCommand : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.add("CONFIG",
                  "A capacity-scheduler.xml, a fair-scheduler.xml, or the same properties in JSON",
                  config_path_);
    arguments.add("--rules FILE", "Rules in any format, in place of those in CONFIG",
                  [this](const std::string& path) {
                    if (path.empty())
                      throw Error(ErrorCode::invalid_argument, "the file's name is empty");
                    rules_path_ = path;
                  });
    arguments.encoding();
    arguments.flag("--strict", "Treat warnings as errors", strict_);
    arguments.json(json_);
  }

  Status run() final {
    try {
      const auto rules = QueueRules::read(config_path_, rules_path_, [](const std::string& path) {
        return read_input(path, {}, limits::queue_file_bytes);
      });
      add_warnings(rules.warnings());
      const Status status = use(rules);
      report(true);
      return status;
    } catch (const QueueError& error) {
      findings_ = error.findings();
      reply_ = JsonWriter().field("error", error.what()).field("code", to_string(error.code()));
      report(false);
      return Status::error;
    }
  }

 protected:
  // Prints its result, or with --json puts it in reply().
  virtual Status use(const QueueRules& rules) = 0;

  [[nodiscard]] bool json() const { return json_; }
  JsonWriter& reply() { return reply_; }

  void add_warnings(const Findings& warnings) {
    findings_.insert(findings_.end(), warnings.begin(), warnings.end());
    if (!strict_ || findings_.empty()) return;
    for (auto& finding : findings_) finding.error = true;
    throw QueueError(findings_);
  }

  [[nodiscard]] std::string summary(const QueueRules& rules) const {
    return fmt::format("{}, {}, {}", counted(rules.rule_count(), "rule"),
                       counted(rules.queue_count(), "queue"), counted(findings_.size(), "warning"));
  }

 private:
  void report(bool ok) {
    if (json_) {
      if (!ok) reply_.field("errors", to_json(findings_, true));
      print(reply_.field("warnings", to_json(findings_, false)).field("ok", ok));
      if (ok) return;
    }
    flush_output();
    for (const auto& finding : findings_) fmt::print(stderr, "{}\n", printable(to_string(finding)));
  }

  std::string config_path_;
  std::string rules_path_;
  bool strict_ = false;
  bool json_ = false;
  Findings findings_;
  JsonWriter reply_;
};

class CheckQueues final : public QueuesCommand {
  Status use(const QueueRules& rules) override {
    reply().field("rules", rules.rule_count()).field("queues", rules.queue_count());
    if (!json()) fmt::print("ok: {}\n", summary(rules));
    return Status::done;
  }
};

class ResolveQueue final : public QueuesCommand {
  void declare(Arguments& arguments) override {
    QueuesCommand::declare(arguments);
    arguments.add("--user USER", "Who submits the application", application_.user);
    arguments.require("--user");
    arguments.add("--groups GROUP,...", "The user's groups, the primary first",
                  application_.groups);
    arguments.add("--name NAME", "The application's name", application_.name);
    arguments.add("--queue QUEUE", "The queue that it asks for", application_.queue);
  }

  Status use(const QueueRules& rules) override {
    const QueueResolution result = rules.resolve(application_);
    if (json()) {
      describe(result);
    } else {
      show(result);
    }
    return result.rejection ? Status::no : Status::done;
  }

  static JsonWriter mapping(const QueueResolution& result) {
    using Mapping = QueueResolution::Mapping;
    if (result.mapping == Mapping::queue) return JsonWriter().field("queue", result.mapped_queue);
    return JsonWriter().field(result.mapping == Mapping::rejected ? "rejected" : "no_rule", true);
  }

  void describe(const QueueResolution& result) {
    reply().field("mapping", mapping(result));
    if (result.rejection) {
      reply().field("queue", nullptr).field("rejected", true).field("reason", *result.rejection);
    } else {
      reply().field("queue", result.queue).field("creates", result.creates);
    }
    std::vector<JsonWriter> trace;
    for (const auto& step : result.trace) {
      JsonWriter entry;
      if (step.rule != 0) entry.field("rule", step.rule).field("text", step.text);
      entry.field("outcome", to_string(step.outcome));
      if (!step.detail.empty()) entry.field("detail", step.detail);
      trace.push_back(entry);
    }
    reply().field("trace", trace);
  }

  static void show(const QueueResolution& result) {
    if (result.rejection) {
      fmt::print("{}: {}\n", styled(Style::red, "rejected"), printable(*result.rejection));
    } else {
      fmt::print("{}{}\n", styled(Style::green, printable(result.queue)),
                 result.creates ? " (would be created)" : "");
    }
    for (const auto& step : result.trace) {
      std::string outcome(to_string(step.outcome));
      std::ranges::replace(outcome, '_', ' ');
      const std::string rule =
          step.rule == 0 ? "all rules" : fmt::format("rule {}  {}", step.rule, step.text);
      fmt::print("  {}\n    {}{}{}\n", printable(rule), styled(Style::bold, outcome),
                 step.detail.empty() ? "" : ": ", printable(step.detail));
    }
    if (result.mapping == QueueResolution::Mapping::no_rule && !result.rejection) {
      fmt::print(
          "  no rule placed it, so it goes to the queue that it names, or else to default\n");
    }
  }

  Application application_;
};

class ConvertQueues final : public QueuesCommand {
  Status use(const QueueRules& rules) override {
    const QueueConversion conversion = rules.convert();
    add_warnings(conversion.warnings);
    if (json()) {
      const std::string_view object = conversion.json;  // {"rules": [...]}
      reply().embedded("rules",
                       object.substr(object.find('['), object.rfind(']') + 1 - object.find('[')));
    } else {
      fmt::print("{}", conversion.json);
    }
    return Status::done;
  }
};

class LoadQueues final : public QueuesCommand {
  void declare(Arguments& arguments) override {
    arguments.table(table_);
    QueuesCommand::declare(arguments);
  }

  Status use(const QueueRules& rules) override {
    const Version version = Producer(Table::open(table_)).put_queues(rules);
    reply()
        .field("version", version)
        .field("rules", rules.rule_count())
        .field("queues", rules.queue_count());
    if (!json()) fmt::print("loaded: {}\n", summary(rules));
    return Status::done;
  }

  std::string table_;
};

const Group queues_group{"queues", "Check, try, convert and load queue mapping rules",
                         "berth queues check capacity-scheduler.xml"};

const Subcommand<CheckQueues> queues_check{
    "queues check", "List every error and warning in the rules",
    "berth queues check capacity-scheduler.xml\n"
    "berth queues check capacity-scheduler.xml --rules new.json"};

const Subcommand<ResolveQueue> queues_resolve{
    "queues resolve", "Show which queue an application gets, and why",
    "berth queues resolve capacity-scheduler.xml --user alice --groups devs,ops"};

const Subcommand<ConvertQueues> queues_convert{
    "queues convert", "Write the rules as Hadoop's JSON",
    "berth queues convert fair-scheduler.xml > rules.json"};

const Subcommand<LoadQueues> queues_load{"queues load",
                                         "Map a table's applications by these rules from now on",
                                         "berth queues load prod capacity-scheduler.xml"};

}  // namespace
}  // namespace berth::tools
