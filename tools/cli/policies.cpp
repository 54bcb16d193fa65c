// The subcommands that store rules: constraints, quotas and budgets.

#include <berth/error.hpp>
#include <berth/producer.hpp>

#include "json_writer.hpp"
#include "table_command.hpp"
#include "terminal.hpp"

namespace berth::tools {
namespace {

class PolicyCommand : public TableCommand {
 protected:
  void declare(Arguments& arguments) override {
    TableCommand::declare(arguments);
    arguments.flag("--remove", "Remove it instead", removes);
  }

  // Leaving it out by mistake must not remove the rule.
  void require_one_of(bool is_given, const std::string& what) const {
    if (is_given == removes)
      throw Error(ErrorCode::invalid_argument, "give either " + what + " or --remove");
  }

  bool removes = false;
};

class StoreConstraint final : public PolicyCommand {
  void declare(Arguments& arguments) override {
    PolicyCommand::declare(arguments);
    arguments.add("[EXPRESSION]", "What must hold", constraint_.expression);
    // An unset variable in a script must not turn into a rule for the whole cluster.
    arguments.add("--app APP", "Whose requests it binds (default: everyone's)",
                  [this](const std::string& app) {
                    if (app.empty()) throw Error(ErrorCode::invalid_argument, "it cannot be empty");
                    constraint_.app = app;
                  });
    arguments.add("--source-tags TAG,...", "Bind only the requests that have all these",
                  constraint_.source_tags);
    arguments.add("--name NAME", "Tells it from others of that application and those tags",
                  constraint_.name);
  }

  Status run() override {
    require_one_of(!constraint_.expression.empty(), "an expression");
    const Table table = attach(false);
    warn_of_unknown_app(table, constraint_.app);
    if (removes) {
      const auto change = Producer(table).remove_constraint(constraint_);
      return report(reply(change.version).field("removed", change.existed),
                    change.existed ? "Removed the constraint" : "There was no such constraint");
    }
    const auto change = Producer(table).put_constraint(constraint_);
    print_warnings(change.warnings);
    return report(
        reply(change.version).field("replaced", change.existed).field("warnings", change.warnings),
        change.existed ? "Replaced the constraint" : "Stored the constraint");
  }

  Constraint constraint_;
};

class StoreQuota final : public PolicyCommand {
  void declare(Arguments& arguments) override {
    PolicyCommand::declare(arguments);
    arguments.add("NAME", "The quota", quota_.name);
    arguments.add("--resources NAME=N,...", "The most that may be held",
                  [this](const std::string& text) { add_resource(quota_.resources, text); });
    arguments.add("--app APP", "By this application", quota_.app);
    arguments.add("--app-tag TAG", "By the applications with this tag, together", quota_.app_tag);
    arguments.add("--queue QUEUE", "By those in this queue and below it, together", quota_.queue);
  }

  Status run() override {
    require_one_of(!quota_.resources.empty(), "--resources");
    const Table table = attach(false);
    warn_of_unknown_app(table, quota_.app);
    if (removes)
      return report(reply(Producer(table).remove_quota(quota_.name)),
                    "There is now no quota " + quota_.name);
    return report(reply(Producer(table).put_quota(quota_)), "Stored the quota " + quota_.name);
  }

  Quota quota_;
};

class StoreBudget final : public PolicyCommand {
  void declare(Arguments& arguments) override {
    PolicyCommand::declare(arguments);
    arguments.add("NAME", "The budget", budget_.name);
    arguments.add("[TARGET]", "The containers that it covers: a tag, or '[app=db]'",
                  budget_.target);
    arguments.add(
        "--min-running N", "How many of them must keep running",
        [this](const std::string& text) { min_running_ = whole_number(text, UINT32_MAX); });
    arguments.flag("--strict", "Never break it, even as a last resort", budget_.strict);
  }

  Status run() override {
    require_one_of(!budget_.target.empty() && min_running_, "a target with --min-running,");
    Producer producer(attach(false));
    if (removes)
      return report(reply(producer.remove_budget(budget_.name)),
                    "There is now no budget " + budget_.name);
    budget_.min_running = *min_running_;
    return report(reply(producer.put_budget(budget_)), "Stored the budget " + budget_.name);
  }

  Budget budget_;
  std::optional<std::uint32_t> min_running_;
};

const Subcommand<StoreConstraint> constraint_command{
    "constraint", "Store a constraint for an application, or for all",
    "berth constraint prod 'at-most,node,all/*,30' --name density\n"
    "berth constraint prod --name density --remove"};
const Subcommand<StoreQuota> quota_command{
    "quota", "Cap what some applications hold",
    "berth quota prod night --app batch --resources cpu=400,gpu=16"};
const Subcommand<StoreBudget> budget_command{
    "budget", "Keep some containers running through preemptions and moves",
    "berth budget prod quorum '[app=db]' --min-running 2 --strict"};

}  // namespace
}  // namespace berth::tools
