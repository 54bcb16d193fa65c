// Writes rules of any format as Hadoop's JSON, and warns where their answers may change.

#include <fmt/core.h>

#include "json_writer.hpp"
#include "names.hpp"
#include "queues/rules.hpp"

namespace berth::queues {
namespace {

// An effect is what one of Hadoop's rules does, less whom it matches: JSON members, after commas.
using Effect = std::string;

constexpr std::string_view rejection = R"(, "policy": "reject")";

Effect member(std::string_view key, std::string_view value) {
  return fmt::format(R"(, "{}": {})", key, JsonWriter::quoted(value));
}

// Uses the policy that Hadoop made for this target, if there is one.
Effect policy_for(const Target& target, bool create) {
  const std::string text = spelling(target);
  const std::string parent = spelling(fixed_prefix(target));
  const std::string_view rest =
      std::string_view(text).substr(std::min(parent.empty() ? 0 : parent.size() + 1, text.size()));
  const auto* policy = std::ranges::find(policies, rest, &Policy::target);
  if (policy == policies.end() || (!parent.empty() && !policy->takes_parent) ||
      (policy->name == "defaultQueue" && create)) {
    return member("policy", "custom") + member("customPlacement", text);
  }
  return member("policy", policy->name) + (parent.empty() ? "" : member("parentQueue", parent));
}

Effect fallback_member(Fallback fallback) {
  return member("fallbackResult", fallback_names.at(static_cast<std::size_t>(fallback)));
}

Effect placement(const Target& target, Fallback fallback) {
  const bool create = target.back().create;
  return fmt::format(R"({}, "create": {}{})", policy_for(target, create), create,
                     fallback_member(fallback));
}

Target without_last(Target target, std::size_t count) {
  target.resize(target.size() - std::min(count, target.size()));
  return target;
}

// Returns a Fair Scheduler target as a full path.
Target rooted(const Target& fair) {
  Target target;
  if (fair.front().is_variable() && fair.front().variable != Variable::specified)
    target.push_back({.text = std::string(root)});
  for (const Segment& segment : fair) {
    for (const auto name : split(segment.text, '.')) {
      target.push_back({segment.variable, std::string(name), segment.create});
    }
  }
  return target;
}

class Converter {
 public:
  explicit Converter(const Config& config) : config_(config), tree_(config.tree) {
    for (const auto& [path, queue] : tree_.queues()) {
      has_managed_ = has_managed_ || queue.kind == QueueKind::managed_parent;
      has_creating_ = has_creating_ || queue.creates();
      if (queue.kind == QueueKind::leaf) continue;
      holds_parent_.try_emplace(parent_of(path), path);
      if (parent_of(parent_of(path)) == root) second_level_parent_ = path;
    }
    for (const Rule& rule : config.chain.rules)
      rules_create_ = rules_create_ || (!rule.target.empty() && rule.target.back().create);
  }

  QueueConversion run() && {
    const auto& rules = config_.chain.rules;
    if (!rules.empty()) warn_of_settings({rules.front().origin.file});
    for (const Rule& rule : rules) convert(rule);
    return {fmt::format("{{\n  \"rules\": [{}{}]\n}}\n", lines_, lines_.empty() ? "" : "\n  "),
            findings_.sorted()};
  }

 private:
  void warn(const Rule& rule, std::string message) {
    findings_.warn(rule.origin, std::move(message));
  }

  void warn_of_settings(const Origin& origin) {
    const Dialect dialect = config_.chain.dialect;
    if (dialect == Dialect::fair || (dialect == Dialect::extended && !config_.override_named)) {
      findings_.warn(origin,
                     "set yarn.scheduler.capacity.queue-mappings-override.enable to true, or an "
                     "application that names a queue will skip these rules");
    }
    if (dialect == Dialect::fair && rules_create_) {
      findings_.warn(origin,
                     "set auto-queue-creation-v2.enabled on each parent under which these rules "
                     "create queues");
    }
  }

  // Writes one rule for each name, as Hadoop has no lists.
  void emit(const Rule& rule, std::string_view effect) {
    const auto add = [&](std::string_view type, std::string_view matches) {
      lines_ += lines_.empty() ? "\n    " : ",\n    ";
      lines_ += fmt::format(R"({{"type": "{}"{}{}}})", type, member("matches", matches), effect);
    };
    if (rule.subject == Subject::everyone) add("user", "*");
    for (const auto& name : rule.names) {
      if (rule.subject == Subject::application) {
        add("application", name);
      } else if (name == "*") {
        warn(rule, "left out: JSON cannot match a user or group whose name is '*'");
      } else {
        add(rule.subject == Subject::user ? "user" : "group", name);
      }
    }
  }

  void convert(const Rule& rule) {
    if (rule.action == Action::reject || rule.action == Action::stop) {
      emit(rule, rejection);
    } else if (rule.action == Action::set_default) {
      emit(rule, member("policy", "setDefaultQueue") + member("value", spelling(rule.target)) +
                     fallback_member(rule.fallback));
    } else if (rule.dialect == Dialect::capacity) {
      emit(rule, placement(rule.target, rule.fallback));
    } else if (rule.dialect == Dialect::extended) {
      convert_extended(rule);
    } else {
      convert_fair(rule);
    }
  }

  bool emit_if_loadable(const Rule& rule, const Target& target, Fallback fallback) {
    const std::string fault = load_fault(tree_, target);
    if (fault.empty()) {
      emit(rule, placement(target, fallback));
    } else {
      warn(rule, quote(spelling(target)) + " is left out, as Hadoop would not load it: " + fault);
    }
    return fault.empty();
  }

  void convert_extended(const Rule& rule) {
    warn_of_create_marks(rule);
    if (rule.fallback == Fallback::skip) {
      emit_if_loadable(rule, rule.target, Fallback::skip);
    } else if (!rule.default_queue.empty()) {
      // The default gets a second rule: setDefaultQueue would change %default for later rules too.
      emit_if_loadable(rule, rule.target, Fallback::skip);
      if (!emit_if_loadable(rule, rule.default_queue, Fallback::reject)) emit(rule, rejection);
    } else if (!emit_if_loadable(rule, rule.target, Fallback::place_default)) {
      emit(rule, placement({{.variable = Variable::default_queue}}, Fallback::reject));
    }
  }

  // Returns the declared queue that a target without variables names.
  [[nodiscard]] const Queue* fixed_queue(const Target& target) const {
    return is_fixed(target) ? tree_.find(tree_.expand(target).path) : nullptr;
  }

  // Hadoop has one flag for all segments, and the last segment's mark becomes that flag.
  void warn_of_create_marks(const Rule& rule) {
    const Target& target = rule.target;
    if (!target.back().create || !has_creating_ || fixed_queue(target) != nullptr) return;
    if (target.front().create && target.front().text != root && tree_.find(root)->creates()) {
      warn(rule, "Hadoop never creates a queue from a short name: write the path from root");
    }
    // Each of these variables can stand for several segments.
    const bool open_ended =
        uses(target, Variable::specified) || uses(target, Variable::default_queue);
    if (!open_ended && (target.size() == 1 || fixed_queue(without_last(target, 1)) != nullptr))
      return;
    const Queue* above = open_ended ? nullptr : fixed_queue(without_last(target, 2));
    const bool outer = target.size() == 1 || target[target.size() - 2].create;
    if ((outer || open_ended) &&
        (above == nullptr ? has_managed_ : above->kind == QueueKind::managed_parent)) {
      warn(rule,
           "Hadoop creates one level only under a parent with auto-create-child-queue: use "
           "auto-queue-creation-v2 for two");
    }
    if (!outer && (above == nullptr || above->kind == QueueKind::auto_parent)) {
      warn(rule, "Hadoop has one create flag for a rule, so it may create the parent queue too");
    }
  }

  void convert_fair(const Rule& rule) {
    const Target target = rooted(rule.target);
    const Segment& outer = rule.target.front();
    const Queue* named = tree_.find(outer.text);
    if (!outer.is_variable() && named == nullptr && !outer.create) {
      return warn(rule,
                  "left out, as it places nothing while " + quote(outer.text) + " is not declared");
    }
    // The Fair Scheduler refuses what no rule placed, where the other would look for a queue.
    const bool last = &rule == &config_.chain.rules.back();
    if (!emit_if_loadable(rule, target, last ? Fallback::reject : Fallback::skip)) {
      if (last) emit(rule, rejection);
      return;
    }

    if (uses(target, Variable::specified)) {
      warn(rule,
           "the Fair Scheduler puts 'root.' before the queue that is named and refuses a bad name; "
           "Hadoop's JSON takes a short name, never creates one, and passes on a bad name");
      return;
    }
    if (!last) warn_of_parent_results(rule, target);
    const bool nested = rule.target.size() > 1;
    const bool outer_must_exist = !outer.create && outer.variable != Variable::secondary_group;
    const bool needs_declared = !target.back().create || uses(target, Variable::secondary_group);
    if (nested && target.back().create && outer_must_exist && named == nullptr) {
      warn(rule,
           "Hadoop's JSON has one create flag for a rule, so it creates the parent queue too");
    } else if ((named == nullptr || nested) && needs_declared && rules_create_) {
      warn(rule,
           "the Fair Scheduler counts only declared queues here; Hadoop's JSON counts created ones "
           "too");
    }
  }

  // The Fair Scheduler stops at a rule that gives a parent queue, and refuses the application.
  void warn_of_parent_results(const Rule& rule, const Target& target) {
    if (!target.back().is_variable()) return;
    const Target parent = without_last(target, 1);
    std::string_view example = value_or_default(holds_parent_, spelling(parent));
    if (example.empty() && !is_fixed(parent)) example = second_level_parent_;
    if (example.empty()) return;
    warn(rule,
         "where this gives a parent queue, such as " + quote(example) +
             ", the Fair Scheduler refuses the application and Hadoop's JSON tries the next rule");
  }

  const Config& config_;
  const QueueTree& tree_;
  bool has_managed_ = false;
  bool has_creating_ = false;
  bool rules_create_ = false;
  std::string_view second_level_parent_;
  std::map<std::string_view, std::string_view> holds_parent_;  // It maps a queue to a child parent.
  Findings findings_;
  std::string lines_;
};

}  // namespace

QueueConversion convert(const Config& config) {
  return Converter(config).run();
}

}  // namespace berth::queues
