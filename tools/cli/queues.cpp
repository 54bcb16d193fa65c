#include <berth/limits.hpp>
#include <berth/producer.hpp>
#include <berth/queues.hpp>

#include "command.hpp"

namespace berth::tools {
namespace {

using Findings = std::vector<QueueFinding>;

std::vector<JsonWriter> to_json(const Findings& findings, bool errors) {
  std::vector<JsonWriter> list;
  for (const auto& finding : findings) {
    if (finding.error != errors) continue;
    JsonWriter entry = json_object("file", finding.file);
    if (finding.line != 0) entry.field("line", finding.line);
    if (finding.rule != 0) entry.field("rule", finding.rule).field("text", finding.text);
    list.push_back(entry.field("message", finding.message));
  }
  return list;
}

// Reads the configuration for each of the subcommands, and reports what is wrong with it.
class QueueConfig {
 public:
  explicit QueueConfig(Command& command) : command_(command) {
    command.add("CONFIG",
                "A capacity-scheduler.xml, a fair-scheduler.xml, or the same properties in JSON",
                config_path_);
    command.add("--rules FILE", "Rules in any format, in place of those in CONFIG",
                [this](const std::string& path) {
                  if (path.empty()) refuse("the file's name is empty");
                  rules_path_ = path;
                });
    command.add_encoding();
    command.flag("--strict", "Treat warnings as errors", strict_);
    command.add_json();
  }

  // `use` prints its result, or with --json puts it in the reply.
  Status run(const std::function<Status(const QueueRules&, JsonWriter& reply)>& use) {
    command_.parse();
    try {
      const auto rules = QueueRules::read(config_path_, rules_path_, [](const std::string& path) {
        return read_input(path, {}, limits::queue_file_bytes);
      });
      add_warnings(rules.warnings());
      const Status status = use(rules, reply_);
      report(true);
      return status;
    } catch (const QueueError& error) {
      findings_ = error.findings();
      reply_ = JsonWriter().field("error", error.what()).field("code", to_string(error.code()));
      report(false);
      return Status::error;
    }
  }

  void add_warnings(const Findings& warnings) {
    findings_.insert(findings_.end(), warnings.begin(), warnings.end());
    if (!strict_ || findings_.empty()) return;
    for (auto& finding : findings_) finding.error = true;
    throw QueueError(findings_);
  }

  [[nodiscard]] Status summarise(std::string_view verb, const QueueRules& rules) {
    reply_.field("rules", rules.rule_count()).field("queues", rules.queue_count());
    if (command_.json) return Status::done;
    fmt::print("{}: {}, {}, {}\n", verb, counted(rules.rule_count(), "rule"),
               counted(rules.queue_count(), "queue"), counted(findings_.size(), "warning"));
    return Status::done;
  }

 private:
  void report(bool ok) {
    if (command_.json) {
      if (!ok) reply_.field("errors", to_json(findings_, true));
      print(reply_.field("warnings", to_json(findings_, false)).field("ok", ok));
      if (ok) return;
    }
    flush_output();
    for (const auto& finding : findings_) fmt::print(stderr, "{}\n", printable(to_string(finding)));
  }

  Command& command_;
  std::string config_path_;
  std::string rules_path_;
  bool strict_ = false;
  Findings findings_;
  JsonWriter reply_;
};

Status run_queues_check(Command& command) {
  QueueConfig config(command);
  return config.run(
      [&](const QueueRules& rules, JsonWriter&) { return config.summarise("ok", rules); });
}

Status run_queues_load(Command& command) {
  command.add_table();
  QueueConfig config(command);
  return config.run([&](const QueueRules& rules, JsonWriter& reply) {
    reply.field("version", Producer(Table::open(command.table_name)).put_queues(rules));
    return config.summarise("loaded", rules);
  });
}

Status run_queues_convert(Command& command) {
  QueueConfig config(command);
  return config.run([&](const QueueRules& rules, JsonWriter& reply) {
    const QueueConversion conversion = rules.convert();
    config.add_warnings(conversion.warnings);
    if (command.json) {
      const std::string_view object = conversion.json;  // It is {"rules": [...]}.
      reply.embedded("rules",
                     object.substr(object.find('['), object.rfind(']') + 1 - object.find('[')));
    } else {
      fmt::print("{}", conversion.json);
    }
    return Status::done;
  });
}

JsonWriter mapping(const QueueResolution& result) {
  using Mapping = QueueResolution::Mapping;
  if (result.mapping == Mapping::queue) return json_object("queue", result.mapped_queue);
  return json_object(result.mapping == Mapping::rejected ? "rejected" : "no_rule", true);
}

void write_resolution(const QueueResolution& result, JsonWriter& reply) {
  reply.field("mapping", mapping(result));
  if (result.rejection) {
    reply.field("queue", nullptr).field("rejected", true).field("reason", *result.rejection);
  } else {
    reply.field("queue", result.queue).field("creates", result.creates);
  }
  reply.objects("trace", result.trace, [](JsonWriter& entry, const QueueStep& step) {
    if (step.rule != 0) entry.field("rule", step.rule).field("text", step.text);
    entry.field("outcome", to_string(step.outcome)).field_if_set("detail", step.detail);
  });
}

void print_resolution(const QueueResolution& result) {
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
    fmt::print("  no rule placed it, so it goes to the queue that it names, or else to default\n");
  }
}

Status run_queues_resolve(Command& command) {
  QueueConfig config(command);
  Application application;
  command.add("--user USER", "Who submits the application", application.user);
  command.require("--user");
  command.add("--groups GROUP,...", "The user's groups, the primary first", application.groups);
  command.add("--name NAME", "The application's name", application.name);
  command.add("--queue QUEUE", "The queue that it asks for", application.queue);
  return config.run([&](const QueueRules& rules, JsonWriter& reply) {
    const QueueResolution result = rules.resolve(application);
    command.json ? write_resolution(result, reply) : print_resolution(result);
    return done_if(!result.rejection);
  });
}

const Subcommands queue_commands{
    {"queues", "Check, try, convert and load queue mapping rules",
     "berth queues check capacity-scheduler.xml"},
    {"queues check", run_queues_check, "List every error and warning in the rules",
     "berth queues check capacity-scheduler.xml\n"
     "berth queues check capacity-scheduler.xml --rules new.json"},
    {"queues resolve", run_queues_resolve, "Show which queue an application gets, and why",
     "berth queues resolve capacity-scheduler.xml --user alice --groups devs,ops"},
    {"queues convert", run_queues_convert, "Write the rules as Hadoop's JSON",
     "berth queues convert fair-scheduler.xml > rules.json"},
    {"queues load", run_queues_load, "Map a table's applications by these rules from now on",
     "berth queues load prod capacity-scheduler.xml"}};

}  // namespace
}  // namespace berth::tools
