// fair-scheduler.xml: nested <queue> elements, and a <queuePlacementPolicy>.

#include <fmt/core.h>
#include <berth/limits.hpp>

#include "names.hpp"
#include "queues/readers.hpp"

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

std::string_view attribute(const Element& element, const char* name) {
  return trim(element.attribute(name));
}

std::string_view name_of(const Element& element) {
  return attribute(element, "name");
}

bool is_rule(const Element& element) {
  return lower_case(element.tag) == "rule";
}

std::vector<const Element*> rules_in(const Element& parent) {
  std::vector<const Element*> rules;
  for (const Element& child : parent.children) {
    if (is_rule(child)) rules.push_back(&child);
  }
  return rules;
}

bool is_queue(const Element& element) {
  return element.tag == "queue" || element.tag == "pool";
}

// Hadoop passes over an include in this file, so what its writer meant would be lost.
void refuse_includes(const XmlFile& file, const Element& element, Findings& findings) {
  if (local_name(element) == "include") {
    findings.fail(file.origin(element),
                  "the Fair Scheduler follows no xi:include: merge the file into this one");
  }
  for (const Element& child : element.children) refuse_includes(file, child, findings);
}

bool creates(const Element& element, RuleDraft& draft) {
  const std::string_view text = attribute(element, "create");
  const auto flag = text.empty() ? true : parse_flag(text);
  if (!flag) draft.warn(fmt::format("create={} is taken as false", quote(text)));
  return flag.value_or(false);
}

std::string default_queue(const Element& element, RuleDraft& draft) {
  const std::string_view queue = attribute(element, "queue");
  const Target target = draft.parse_target(under_root(queue.empty() ? "default" : queue));
  if (!is_fixed(target))
    draft.error("the Fair Scheduler has no variables, so " + quote(queue) + " is no queue");
  return spelling(target);
}

Segment read_segment(const Element& element, RuleDraft& draft) {
  const std::string_view name = name_of(element);
  const auto* known = std::ranges::find(fair_rules, name, &FairRule::name);
  if (known == fair_rules.end()) {
    draft.error("unknown rule " + quote(name) +
                ": the rules are specified, user, primaryGroup, "
                "secondaryGroupExistingQueue, nestedUserQueue, default and reject");
    return {};
  }
  if (!known->takes_parent && !rules_in(element).empty())
    draft.error(fmt::format("{} takes no rule inside it", name));
  for (const auto& [key, value] : element.attributes) {
    if (key == "name" || key == "create" || (key == "queue" && name == "default")) continue;
    draft.warn(fmt::format("unknown attribute {} of {} is ignored", quote(key), name));
  }
  return {known->variable, name == "default" ? default_queue(element, draft) : "",
          creates(element, draft)};
}

void read_rule(const Element& element, RuleDraft& draft) {
  Rule& rule = draft.rule;
  if (const auto inner = rules_in(element); !inner.empty()) {
    const Element& parent = *inner[0];
    if (name_of(parent) == "reject" || name_of(parent) == "nestedUserQueue") {
      draft.error(fmt::format("{} cannot be nested in another rule", name_of(parent)));
    } else if (!rules_in(parent).empty() || inner.size() > 1) {
      draft.error("a rule holds one other rule at most");
    }
    rule.target.push_back(read_segment(parent, draft));
  } else if (name_of(element) == "nestedUserQueue") {
    draft.error("nestedUserQueue needs a rule inside it, to name the parent queue");
  }
  rule.target.push_back(read_segment(element, draft));
  if (name_of(element) == "reject") {
    rule.action = Action::stop;
    rule.target.clear();
  }
}

// These apply when a file has no rule.
Chain implied_rules(const XmlFile& file) {
  const auto implied = [&](std::size_t number, std::string_view name, Variable variable) {
    return Rule{.origin = {file.name, 0, number, fmt::format(R"(<rule name="{}"/>)", name)},
                .dialect = Dialect::fair,
                .target = {{.variable = variable, .create = true}}};
  };
  return {Dialect::fair,
          {implied(1, "specified", Variable::specified), implied(2, "user", Variable::user)}};
}

// Copies what it reads into `kept`.
Chain read_policy(const XmlFile& file, const Element& policy, Element& kept, Findings& findings) {
  const auto warn_not_a_rule = [&](const Element& element, std::string_view consequence) {
    findings.warn(file.origin(element),
                  fmt::format("element {} is not a <rule name=\"...\">, so {}", quote(element.tag),
                              consequence));
  };
  if (policy.children.empty()) {
    findings.error(file.origin(policy), "the queuePlacementPolicy has no rule");
    return implied_rules(file);
  }
  if (rules_in(policy).empty()) {
    warn_not_a_rule(policy.children[0],
                    "the policy has no rule and is ignored: specified, then user, apply");
    return implied_rules(file);
  }
  Chain chain{.dialect = Dialect::fair};
  auto& copies = kept.children.emplace_back(Element{.tag = policy_tag}).children;
  for (const Element& element : policy.children) {
    if (!is_rule(element)) {
      warn_not_a_rule(element, "it is ignored");
      continue;
    }
    Element& copy = copies.emplace_back(element.bare());
    if (const auto inner = rules_in(element); !inner.empty())
      copy.children.push_back(inner[0]->bare());
    RuleDraft draft({file.name, element.line, copies.size(), on_one_line(to_xml(copy))},
                    Dialect::fair, findings);
    read_rule(element, draft);
    std::move(draft).add_to(chain);
  }
  return chain;
}

class TreeReader {
 public:
  TreeReader(const XmlFile& file, Findings& findings) : file_(file), findings_(findings) {}

  // Declares the queues inside <allocations>, and copies their tags into `kept`.
  Config read(Element& kept) && {
    tree_.declare(std::string(root)) = creating_;
    add_children(file_.root, std::string(root), kept);
    return {.tree = std::move(tree_), .override_named = true, .sizes = std::move(sizes_).finish()};
  }

 private:
  void add_children(const Element& parent, const std::string& parent_path, Element& kept) {
    const bool is_top = &parent == &file_.root;
    for (const Element& element : parent.children) {
      if (element.tag == policy_tag && !is_top) {
        findings_.warn(file_.origin(element),
                       "a queuePlacementPolicy inside a queue is ignored, as in Hadoop: move it "
                       "directly under <allocations>");
      }
      if (!is_queue(element)) {
        read_setting(element, is_top ? "" : parent_path, kept);
        continue;
      }
      if (is_top && lower_case(name_of(element)) == root &&
          std::ranges::count_if(parent.children, is_queue) > 1) {
        findings_.error_unless_stored(file_.origin(element),
                                      "no queue can stand beside root: move the others inside it");
      }
      const std::string path =
          is_top && name_of(element) == root
              ? parent_path
              : tree_.child_path(parent_path, name_of(element), file_.origin(element), findings_);
      if (path.empty()) continue;
      tree_.declare(parent_path) = creating_;
      Queue& queue = tree_.declare(path);
      if (attribute(element, "type") == "parent") queue = creating_;
      Element& copy = kept.children.emplace_back(element.bare());
      add_children(element, path, copy);
      // Release 0.2 stored no weights, and to read them all as 1 would invent guarantees.
      if (element.all("weight").empty() && findings_.provenance() == Provenance::user)
        read_setting({.tag = "weight", .texts = {{"1"}}}, path, copy);
      if (!element.all("reservation").empty()) make_reservable(element, queue, copy);
    }
  }

  // `path` is empty for a setting that is no queue's.
  void read_setting(const Element& element, const std::string& path, Element& kept) {
    const std::string& tag = element.tag;
    if (!path.empty() && (tag == "weight" || tag == "minResources" || tag == "maxResources")) {
      const Source value = file_.text(element);
      sizes_.read(tag, path, value);
      kept.children.push_back({.tag = tag, .texts = {{std::string(trim(value.text()))}}});
    } else if (tag != policy_tag && tag != "reservation") {
      sizes_.note_unapplied(tag, file_.origin(element));
    }
  }

  void make_reservable(const Element& element, Queue& queue, Element& kept) {
    if (queue.kind != QueueKind::leaf)
      findings_.error(file_.origin(element), "a parent queue cannot have a <reservation>");
    queue = creating_;
    queue.reservable = true;
    kept.children.push_back({.tag = "reservation"});
  }

  const XmlFile& file_;
  Findings& findings_;
  Queue creating_{.kind = QueueKind::auto_parent, .creation_depth = limits::queue_depth};
  QueueTree tree_;
  SizeReader sizes_{findings_};
};

// Of several, Hadoop takes the last. Null if there is none.
const Element* find_policy(const XmlFile& file) {
  if (file.root.tag == policy_tag) return &file.root;
  const auto policies = file.root.all(policy_tag);
  return policies.empty() ? nullptr : policies.back();
}

}  // namespace

Config read_fair_xml(const XmlFile& file, bool with_rules, Findings& findings) {
  refuse_includes(file, file.root, findings);
  Element kept{.tag = "allocations"};
  Config config = TreeReader(file, findings).read(kept);
  if (const Element* policy = find_policy(file); with_rules)
    config.chain = policy ? read_policy(file, *policy, kept, findings) : implied_rules(file);
  config.text.config = to_xml(kept);
  return config;
}

Chain read_fair_rules(const XmlFile& file, Findings& findings) {
  refuse_includes(file, file.root, findings);
  const Element* policy = find_policy(file);
  if (policy == nullptr)
    findings.fail(file.origin(file.root), "rules in XML must be a <queuePlacementPolicy>");
  Element unused;
  return read_policy(file, *policy, unused, findings);
}

}  // namespace berth::queues
