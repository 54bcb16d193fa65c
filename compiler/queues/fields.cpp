// Reads a rule from its keys and values, in Hadoop's form or the extended one.

#include <fmt/core.h>
#include <berth/limits.hpp>

#include <utility>

#include "names.hpp"
#include "queues/readers.hpp"

namespace berth::queues {
namespace {

using Field = WrittenRule::Field;
using Kind = document::Value::Kind;

bool is_extended(const WrittenRule& rule) {
  const Field* policy = rule.find("policy");
  if (policy == nullptr) return rule.find("queue") != nullptr;
  return policy->kind == Kind::map || policy->value == "nested" || policy->value == "default";
}

// Two of Hadoop's policy words are words of the extended form too. The company decides.
bool is_either(const WrittenRule& rule) {
  const Field* policy = rule.find("policy");
  return policy != nullptr && (policy->value == "specified" || policy->value == "reject") &&
         rule.find("fallbackResult") == nullptr;
}

// Turns one written rule into a Rule, and notices the keys that had no part in it.
class RuleBuilder {
 public:
  RuleBuilder(const WrittenRule& written, RuleDraft& draft) : written_(written), draft_(draft) {}

  void build() && {
    read_subject();
    if (draft_.is_extended()) {
      read_extended_target();
    } else {
      read_hadoop_target();
    }
    warn_of_unread_keys();
  }

 private:
  // A null is an absent field, as in Hadoop.
  const Field* field(const std::string& key) {
    read_.insert(key);
    const Field* found = written_.find(key);
    return found != nullptr && found->kind == Kind::null ? nullptr : found;
  }

  std::optional<std::string> text(const std::string& key) {
    const Field* found = field(key);
    if (found == nullptr) return std::nullopt;
    if (found->kind == Kind::string || found->is_word) return found->value;
    draft_.error(fmt::format("'{}' must be a string", key));
    return std::nullopt;
  }

  std::optional<std::string> required(const std::string& key) {
    if (field(key) == nullptr) draft_.error(fmt::format("'{}' is missing", key));
    return text(key);
  }

  bool flag(const std::string& key, bool absent) {
    const Field* found = field(key);
    if (found == nullptr) return absent;
    const auto value = found->kind == Kind::string ? std::nullopt : parse_flag(found->value);
    if (!value) draft_.error(fmt::format("'{}' must be true or false, without quotes", key));
    return value.value_or(absent);
  }

  bool is_object(const std::string& key) {
    const Field* found = field(key);
    return found != nullptr && found->kind == Kind::map;
  }

  void read_subject() {
    const auto type = required("type");
    const auto matches = required("matches");
    if (type && type != "user" && type != "group" && type != "application")
      draft_.error("unknown type " + quote(*type) + ": the types are user, group and application");
    if (!matches || (type == "user" && matches == "*")) return;
    if (type == "group" && matches == "*" && !draft_.is_extended())
      draft_.error("a group rule cannot match '*': use type user");
    const Subject other = type == "group" ? Subject::group : Subject::application;
    draft_.set_subject(type == "user" ? Subject::user : other, *matches);
  }

  // Hadoop's form.

  void read_hadoop_target() {
    const auto policy = required("policy");
    const bool create = flag("create", true) && policy != "defaultQueue";
    read_fallback();
    read_.insert({"parentQueue", "value", "customPlacement"});
    if (policy == "reject") draft_.rule.action = Action::reject;
    if (policy == "setDefaultQueue") draft_.rule.action = Action::set_default;
    if (!policy || draft_.rule.action == Action::reject) return;
    if (const auto target = hadoop_target(*policy)) draft_.set_hadoop_target(*target, create);
  }

  std::optional<std::string> hadoop_target(const std::string& name) {
    if (name == "custom") return required("customPlacement");
    if (name == "setDefaultQueue") return required("value");
    const auto* policy = std::ranges::find(policies, name, &Policy::name);
    if (policy == policies.end()) {
      std::string why = "unknown policy " + quote(name) + ": the policies are ";
      for (const auto& each : policies) why += fmt::format("{}, ", each.name);
      draft_.error(why + "custom, setDefaultQueue and reject");
      return std::nullopt;
    }
    const auto parent = policy->takes_parent ? text("parentQueue") : std::nullopt;
    return (parent && !parent->empty() ? *parent + '.' : "") + std::string(policy->target);
  }

  void read_fallback() {
    const std::string name = text("fallbackResult").value_or("skip");
    const auto* known = std::ranges::find(fallback_names, name);
    if (known == fallback_names.end()) {
      return draft_.error(fmt::format(
          "unknown fallbackResult {}: it is skip, placeDefault or reject", quote(name)));
    }
    draft_.rule.fallback = static_cast<Fallback>(known - fallback_names.begin());
  }

  // The extended form, each of whose variations is a longer way to write a dotted target.

  void read_extended_target() {
    const auto queue = extended_queue();
    const bool falls_through = flag("fallthrough", false);
    const auto default_queue = text("defaultQueue");
    if (queue) draft_.set_extended_target(*queue, falls_through, default_queue);
  }

  std::optional<std::string> extended_queue() {
    if (is_object("policy")) return nested_queue("policy.");
    if (is_object("queue")) return nested_queue("queue.");
    const auto policy = text("policy");
    if (policy == "nested") {
      if (is_object("nestedRule")) return nested_queue("nestedRule.");
      draft_.error("the policy 'nested' needs an object 'nestedRule'");
      return std::nullopt;
    }
    if (policy == "reject") return "%reject";
    const auto queue = policy ? '%' + *policy : required("queue");
    return queue ? std::optional(marked(*queue, "create")) : std::nullopt;
  }

  std::string nested_queue(const std::string& object) {
    std::string parent = text(object + "parent").value_or("");
    std::string outer = variable(object + "outer", object + "outer_rule");
    // A parent alone is the outer queue, as with the Fair Scheduler's default rule.
    if (outer.empty() || (outer == "%default" && !parent.empty()))
      outer = std::exchange(parent, {});
    std::string inner = text(object + "leaf").value_or(variable(object + "inner", {}));
    if (inner.empty()) inner = "%user";

    std::string queue = parent.empty() ? "" : parent + '.';
    if (!outer.empty()) queue += marked(outer, object + "outer_create") + '.';
    return queue + marked(inner, object + "inner_create");
  }

  // Where only a variable can stand, its % is optional.
  std::string variable(const std::string& key, const std::string& other_key) {
    auto name = text(key);
    if (!name && !other_key.empty()) name = text(other_key);
    if (!name) return {};
    return name->starts_with('%') ? *name : '%' + *name;
  }

  std::string marked(const std::string& queue, const std::string& create_key) {
    return flag(create_key, false) && !queue.ends_with("[create]") ? queue + "[create]" : queue;
  }

  void warn_of_unread_keys() {
    std::set<std::string_view> seen;
    for (const Field& each : written_.fields) {
      const auto dot = each.key.find('.');
      if (dot != std::string::npos && !read_.contains(each.key.substr(0, dot))) continue;
      if (!read_.contains(each.key)) {
        draft_.warn("unknown key " + quote(each.key) + " is ignored" + counterpart(each.key));
      } else if (!seen.insert(each.key).second) {
        draft_.warn(fmt::format("{} is given twice, and the last counts", quote(each.key)));
      }
    }
  }

  static std::string counterpart(std::string_view key) {
    if (key == "fallthrough") return ": Hadoop's form has fallbackResult";
    if (key == "defaultQueue") return ": Hadoop's form has the policy setDefaultQueue";
    return {};
  }

  const WrittenRule& written_;
  RuleDraft& draft_;
  std::set<std::string, std::less<>> read_;
};

}  // namespace

const Field* WrittenRule::find(std::string_view key) const {
  const auto last = std::ranges::find(fields.rbegin(), fields.rend(), key, &Field::key);
  return last == fields.rend() ? nullptr : &*last;
}

void WrittenRule::add(Field field, Findings& findings) {
  constexpr std::size_t most_keys = 64;
  if (fields.size() == most_keys || field.key.size() > limits::tag_bytes) {
    findings.fail(origin, fmt::format("a rule has at most {} keys, of at most {} bytes", most_keys,
                                      limits::tag_bytes));
  }
  fields.push_back(std::move(field));
}

Chain compile_rules(const std::vector<WrittenRule>& written, Dialect dialect, Findings& findings) {
  Chain chain{.dialect = std::ranges::any_of(written, is_extended) ? Dialect::extended : dialect};
  for (const auto& each : written) {
    const bool follows_chain =
        is_extended(each) || is_either(each) || each.find("policy") == nullptr;
    RuleDraft draft(each.origin, follows_chain ? chain.dialect : Dialect::capacity, findings);
    RuleBuilder(each, draft).build();
    std::move(draft).add_to(chain);
  }
  return chain;
}

}  // namespace berth::queues
