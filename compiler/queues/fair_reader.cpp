// fair-scheduler.xml: nested <queue> elements, and a <queuePlacementPolicy>.

#include <berth/limits.hpp>

#include "names.hpp"
#include "queues/resolve.hpp"
#include "queues/xml.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace berth::queues {
namespace {

constexpr const char* policy_tag = "queuePlacementPolicy";

struct FairRule {
  std::string_view name;
  Variable variable;
  bool takes_parent;
};
constexpr std::array<FairRule, 7> fair_rules = {{
    {"specified", Variable::specified, false},
    {"user", Variable::user, true},
    {"primaryGroup", Variable::primary_group, true},
    {"secondaryGroupExistingQueue", Variable::secondary_group, true},
    {"nestedUserQueue", Variable::user, true},
    {"default", Variable::none, false},
    {"reject", Variable::none, false},
}};

std::string_view attribute(pugi::xml_node element, const char* name) {
  return trim(element.attribute(name).value());
}

std::string_view name_of(pugi::xml_node element) {
  return attribute(element, "name");
}

// A copy of a <rule> or <queue> element's own tag.
pugi::xml_node copy_tag(pugi::xml_node element, pugi::xml_node parent) {
  auto copy = parent.append_child(element.name());
  for (const auto each : element.attributes()) copy.append_copy(each);
  return copy;
}

class PolicyReader {
 public:
  PolicyReader(const XmlFile& file, Findings& findings) : file_(file), findings_(findings) {}

  // Copies what it reads into `kept`.
  Chain read(pugi::xml_node policy, pugi::xml_node kept) {
    Chain chain{.dialect = Dialect::fair};
    if (policy.child("rule").empty()) return without_rules(policy);
    auto kept_policy = kept.append_child(policy_tag);
    std::size_t number = 0;
    for (const auto element : policy.children()) {
      if (element.type() != pugi::node_element) continue;
      if (std::string_view(element.name()) != "rule") {
        warn_not_a_rule(element, "it is ignored");
        continue;
      }
      auto copy = copy_tag(element, kept_policy);
      if (!element.child("rule").empty()) copy_tag(element.child("rule"), copy);
      origin_ = file_.origin(element);
      origin_.rule = ++number;
      origin_.text = on_one_line(to_xml(copy));
      check_rule_count(origin_, findings_);
      const std::size_t errors = findings_.errors();
      Rule rule = read_rule(element);
      if (findings_.errors() == errors) chain.rules.push_back(std::move(rule));
    }
    return chain;
  }

 private:
  void error(std::string message) { findings_.error(origin_, std::move(message)); }

  void warn_not_a_rule(pugi::xml_node element, std::string_view consequence) {
    findings_.warn(file_.origin(element),
                   fmt::format("element {} is not a <rule name=\"...\">, so {}",
                               quote(element.name()), consequence));
  }

  Chain without_rules(pugi::xml_node policy) {
    const auto other =
        policy.find_child([](pugi::xml_node child) { return child.type() == pugi::node_element; });
    if (!other.empty()) {
      warn_not_a_rule(other, "the policy has no rule and is ignored: specified, then user, apply");
    } else if (!policy.empty()) {
      findings_.error(file_.origin(policy), "the queuePlacementPolicy has no rule");
    }
    const auto implied = [&](std::size_t number, std::string_view name, Variable variable) {
      return Rule{.origin = {file_.origin(policy).file, 0, number,
                             fmt::format(R"(<rule name="{}"/>)", name)},
                  .dialect = Dialect::fair,
                  .target = {{.variable = variable, .create = true}}};
    };
    return {Dialect::fair,
            {implied(1, "specified", Variable::specified), implied(2, "user", Variable::user)}};
  }

  Rule read_rule(pugi::xml_node element) {
    Rule rule{.origin = origin_, .dialect = Dialect::fair};
    const auto parent = element.child("rule");
    if (!parent.empty()) {
      if (name_of(parent) == "reject" || name_of(parent) == "nestedUserQueue") {
        error(fmt::format("{} cannot be nested in another rule", name_of(parent)));
      } else if (!parent.child("rule").empty() || !parent.next_sibling("rule").empty()) {
        error("a rule holds one other rule at most");
      }
      rule.target.push_back(read_segment(parent));
    } else if (name_of(element) == "nestedUserQueue") {
      error("nestedUserQueue needs a rule inside it, to name the parent queue");
    }
    rule.target.push_back(read_segment(element));
    if (name_of(element) == "reject") {
      rule.action = Action::stop;
      rule.target.clear();
    }
    return rule;
  }

  Segment read_segment(pugi::xml_node element) {
    const std::string_view name = name_of(element);
    const auto* known = std::ranges::find(fair_rules, name, &FairRule::name);
    if (known == fair_rules.end()) {
      error(
          fmt::format("unknown rule {}: the rules are specified, user, primaryGroup, "
                      "secondaryGroupExistingQueue, nestedUserQueue, default and reject",
                      quote(name)));
      return {};
    }
    if (!known->takes_parent && !element.child("rule").empty()) {
      error(fmt::format("{} takes no rule inside it", name));
    }
    for (const auto each : element.attributes()) {
      const std::string_view key = each.name();
      if (key == "name" || key == "create" || (key == "queue" && name == "default")) continue;
      findings_.warn(origin_,
                     fmt::format("unknown attribute {} of {} is ignored", quote(key), name));
    }
    return {known->variable, name == "default" ? default_queue(element) : "", creates(element)};
  }

  bool creates(pugi::xml_node element) {
    const std::string_view text = attribute(element, "create");
    const auto flag = text.empty() ? true : parse_flag(text);
    if (!flag) findings_.warn(origin_, fmt::format("create={} is taken as false", quote(text)));
    return flag.value_or(false);
  }

  std::string default_queue(pugi::xml_node element) {
    const std::string_view queue = attribute(element, "queue");
    const Target target =
        parse_target(under_root(queue.empty() ? "default" : queue), {.origin = origin_}, findings_);
    if (fixed_prefix(target).size() < target.size()) {
      error(fmt::format("the Fair Scheduler has no variables, so {} is no queue", quote(queue)));
    }
    return spelling(target);
  }

  const XmlFile& file_;
  Findings& findings_;
  Origin origin_;  // of the rule being read
};

bool is_queue(pugi::xml_node element) {
  const std::string_view tag = element.name();
  return tag == "queue" || tag == "pool";
}

// Declares the queues inside <allocations>, and copies their tags into `kept`.
QueueTree read_tree(const XmlFile& file, pugi::xml_node kept, Findings& findings) {
  struct Parent {
    pugi::xml_node element;
    pugi::xml_node copy;
    std::string path;
  };
  const Queue creating{.kind = QueueKind::auto_parent, .creation_depth = limits::queue_depth};
  QueueTree tree;
  tree.declare(std::string(root)) = creating;
  std::vector<Parent> pending{{file.root(), kept, std::string(root)}};
  while (!pending.empty()) {
    const Parent parent = std::move(pending.back());
    pending.pop_back();
    for (const auto element : parent.element.children()) {
      if (!is_queue(element)) continue;
      const bool is_root = parent.element == file.root() && name_of(element) == root;
      auto path =
          is_root ? parent.path
                  : child_path(tree, parent.path, name_of(element), file.origin(element), findings);
      if (path.empty()) continue;
      tree.declare(parent.path) = creating;
      Queue& queue = tree.declare(path);
      if (attribute(element, "type") == "parent") queue = creating;
      pending.push_back({element, copy_tag(element, parent.copy), std::move(path)});
    }
  }
  return tree;
}

// Of several, Hadoop takes the last.
pugi::xml_node find_policy(const XmlFile& file) {
  pugi::xml_node last = file.root().parent().child(policy_tag);
  for (const auto policy : file.root().children(policy_tag)) last = policy;
  return last;
}

}  // namespace

Config read_fair_xml(const XmlFile& file, bool with_rules, Findings& findings) {
  pugi::xml_document document;
  const auto kept = document.append_child("allocations");
  Config config{.tree = read_tree(file, kept, findings), .override_named = true};
  if (with_rules) config.chain = PolicyReader(file, findings).read(find_policy(file), kept);
  config.text.config = to_xml(kept);
  return config;
}

Chain read_fair_rules(const XmlFile& file, Findings& findings) {
  const auto policy = find_policy(file);
  if (policy.empty()) {
    findings.fail(file.origin(file.root()), "rules in XML must be a <queuePlacementPolicy>");
  }
  pugi::xml_document unused;
  return PolicyReader(file, findings).read(policy, unused);
}

}  // namespace berth::queues
