// Finds the rules that Hadoop would not load, and those that can never apply.

#include <fmt/core.h>

#include "names.hpp"
#include "queues/rules.hpp"

namespace berth::queues {
namespace {

std::string prefix_fault(const QueueTree& tree, const Target& prefix) {
  const Lookup parent = tree.expand(prefix);
  if (!parent.found()) return parent.failure;
  if (const Queue* queue = tree.find(parent.path)) {
    if (queue->kind != QueueKind::leaf) return {};
    return fmt::format("queue {} is a leaf, and can have no child", quote(parent.path));
  }
  const Queue* above = tree.find(parent_of(parent.path));
  if (above != nullptr && above->creates()) return {};
  return fmt::format("queue {} is missing, and cannot be created", quote(parent.path));
}

// The extended formats say what to do when a queue is missing, so there it is only a warning.
void check_extended_target(const QueueTree& tree, const Rule& rule, const Target& target,
                           Findings& findings) {
  if (target.empty() || (target.front().create && !is_fixed(target))) return;
  const std::string fault = is_fixed(target) ? tree.leaf(target, Requester::extended_rule).failure
                                             : load_fault(tree, target);
  if (!fault.empty()) findings.warn(rule.origin, fault);
}

void check_targets(const Config& config, const Rule& rule, Findings& findings) {
  if (rule.action != Action::place || rule.dialect == Dialect::fair) return;
  if (rule.dialect == Dialect::extended) {
    check_extended_target(config.tree, rule, rule.target, findings);
    if (rule.fallback == Fallback::place_default &&
        spelling(rule.default_queue) != spelling(rule.target)) {
      check_extended_target(config.tree, rule, rule.default_queue, findings);
    }
  } else if (auto fault = load_fault(config.tree, rule.target); !fault.empty()) {
    findings.error(rule.origin, std::move(fault));
  }
  if (config.chain.dialect == Dialect::capacity && !config.override_named &&
      uses(rule.target, Variable::specified)) {
    findings.warn(rule.origin,
                  "%specified never has a value: with queue-mappings-override.enable off, an "
                  "application that names a queue skips every rule");
  }
}

// Keeps, for each name, the first rule that ends the chain for all who have it.
class Coverage {
 public:
  void add(const Rule& rule) {
    if (rule.subject == Subject::everyone && everyone_ == 0) everyone_ = rule.origin.rule;
    for (const auto& name : rule.names) {
      // What a variable matches can differ from one rule to the next.
      if (name.find('%') != std::string::npos) continue;
      first_.try_emplace({rule.subject, name}, rule.origin.rule);
    }
  }

  // Returns the rule by which all that `rule` matches has been decided, or 0 if some has not.
  [[nodiscard]] std::size_t covering(const Rule& rule) const {
    if (everyone_ != 0) return everyone_;
    std::size_t last = 0;
    for (const auto& name : rule.names) {
      const auto entry = first_.find({rule.subject, name});
      if (entry == first_.end()) return 0;
      last = std::max(last, entry->second);
    }
    return last;
  }

 private:
  std::map<std::pair<Subject, std::string>, std::size_t> first_;
  std::size_t everyone_ = 0;
};

bool always_decides(const Rule& rule) {
  return rule.action == Action::reject ||
         (rule.action == Action::place && rule.fallback != Fallback::skip);
}

bool always_finds_leaf(const QueueTree& tree, const Rule& rule, bool default_moved) {
  if (rule.action != Action::place) return false;
  const std::string text = spelling(rule.target);
  const Queue* queue = tree.find(text == "%default" && !default_moved ? "root.default" : text);
  return queue != nullptr && queue->kind == QueueKind::leaf;
}

void check_reachable(const Config& config, Findings& findings) {
  Coverage whatever_the_tree;
  Coverage with_this_tree;
  bool default_moved = false;
  for (const Rule& rule : config.chain.rules) {
    // A reject after a rule whose queue happens to exist is a safety net, not a mistake.
    const Coverage& coverage = rule.action == Action::reject ? whatever_the_tree : with_this_tree;
    if (const std::size_t earlier = coverage.covering(rule); earlier != 0) {
      findings.warn(rule.origin,
                    fmt::format("unreachable: rule {} has decided all that it matches", earlier));
    }
    if (always_decides(rule)) whatever_the_tree.add(rule);
    if (always_decides(rule) || always_finds_leaf(config.tree, rule, default_moved)) {
      with_this_tree.add(rule);
    }
    default_moved = default_moved || rule.action == Action::set_default;
  }
}

// This is the Fair Scheduler's own notion, which does not look at the tree.
bool is_terminal(const Rule& rule) {
  return rule.action == Action::stop ||
         (std::ranges::all_of(rule.target, &Segment::create) &&
          !uses(rule.target, Variable::specified) && !uses(rule.target, Variable::secondary_group));
}

void check_fair_order(const std::vector<Rule>& rules, Findings& findings) {
  const auto terminal = std::ranges::find_if(rules, is_terminal);
  if (terminal != rules.end()) {
    for (auto rule = std::next(terminal); rule != rules.end(); ++rule) {
      findings.error(rule->origin,
                     fmt::format("unreachable: rule {} is terminal", terminal->origin.rule));
    }
  } else if (findings.errors() == 0) {  // An error may have left out the real last rule.
    findings.error(rules.back().origin,
                   "the last rule must be terminal: end with reject, or a rule that creates");
  }
}

}  // namespace

std::string load_fault(const QueueTree& tree, const Target& target) {
  Target prefix = fixed_prefix(target);
  if (prefix.empty()) return {};
  if (prefix.size() < target.size()) return prefix_fault(tree, prefix);
  for (auto& segment : prefix) segment.create = true;
  return tree.leaf(prefix, Requester::rule).failure;
}

void lint(const Config& config, Findings& findings) {
  for (const Rule& rule : config.chain.rules) check_targets(config, rule, findings);
  if (config.chain.dialect == Dialect::fair) {
    check_fair_order(config.chain.rules, findings);
  } else {
    check_reachable(config, findings);
  }
}

}  // namespace berth::queues
