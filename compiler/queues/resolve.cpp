// Takes an application down the chain of rules, and then does what the scheduler would.

#include <fmt/core.h>
#include <berth/limits.hpp>

#include "names.hpp"
#include "queues/rules.hpp"

namespace berth::queues {
namespace {

using Mapping = QueueResolution::Mapping;
using Outcome = QueueStep::Outcome;

// Returns a name as one segment of a path.
std::string without_dots(std::string_view name) {
  std::string segment;
  for (const char character : name) {
    segment += character == '.' ? std::string_view("_dot_") : std::string_view(&character, 1);
  }
  return segment;
}

// Replaces each variable inside `text`, or returns nothing if one of them has no value.
template <class ValueOf>
std::optional<std::string> substitute(std::string_view text, const ValueOf& value_of) {
  std::string result;
  while (!text.empty()) {
    const Variable variable = text.front() == '%' ? leading_variable(text) : Variable::none;
    const std::string value =
        variable == Variable::none ? std::string(1, text.front()) : std::string(value_of(variable));
    if (value.empty() || result.size() > limits::name_bytes) return std::nullopt;
    result += value;
    text.remove_prefix(std::max<std::size_t>(spelling(variable).size(), 1));
  }
  return result;
}

class Resolver {
 public:
  Resolver(const Config& config, const Application& application, Trace trace)
      : config_(config), tree_(config.tree), application_(application), trace_(trace) {}

  QueueResolution run() && {
    map();
    if (!result_.rejection)
      admit(result_.mapping == Mapping::queue ? Lookup{result_.mapped_queue} : unmapped_queue());
    return std::move(result_);
  }

 private:
  // Naming the bare word `default` is naming nothing.
  [[nodiscard]] std::string_view specified() const {
    return application_.queue == "default" ? std::string_view() : trim(application_.queue);
  }

  void map() {
    const Chain& chain = config_.chain;
    if (chain.dialect == Dialect::capacity && !config_.override_named && !specified().empty()) {
      return note({}, Outcome::bypassed,
                  "the application names a queue, and queue-mappings-override.enable is off");
    }
    for (const Rule& rule : chain.rules) {
      matches(rule) ? apply(rule) : note(rule, Outcome::did_not_match, {});
      if (result_.mapping == Mapping::queue || result_.rejection) return;
    }
  }

  [[nodiscard]] bool matches(const Rule& rule) const {
    return rule.subject == Subject::everyone ||
           std::ranges::any_of(rule.names, [&](const std::string& name) {
             if (name.find('%') == std::string::npos) return has_name(rule.subject, name);
             // This is the usual way to match every application, named or not.
             if (rule.subject == Subject::application && name == "%application") return true;
             const auto wanted = substitute(name, [&](Variable v) { return raw_value(v); });
             return wanted && has_name(rule.subject, *wanted);
           });
  }

  [[nodiscard]] bool has_name(Subject subject, std::string_view name) const {
    if (subject == Subject::group) return std::ranges::count(application_.groups, name) > 0;
    return name == (subject == Subject::user ? application_.user : application_.name);
  }

  void apply(const Rule& rule) {
    if (rule.action == Action::reject || rule.action == Action::stop) {
      return reject(rule, "it is a reject rule");
    }
    if (rule.dialect == Dialect::fair && uses(rule.target, Variable::specified) &&
        (specified().starts_with('.') || specified().ends_with('.'))) {
      return reject(rule, quote(specified()) + " begins or ends with a dot");
    }
    const Lookup queue =
        rule.dialect == Dialect::fair ? fair_queue(rule.target) : capacity_queue(rule, rule.target);
    if (!queue.found()) return fall_back(rule, queue.failure);
    if (rule.action == Action::place) return choose(rule, Outcome::chosen, queue.path, queue.path);
    default_queue_ = queue.path;
    note(rule, Outcome::set_default, queue.path);
  }

  void fall_back(const Rule& rule, const std::string& failure) {
    if (rule.fallback == Fallback::skip) return note(rule, Outcome::fell_through, failure);
    if (rule.fallback == Fallback::reject) return reject(rule, failure);
    const Target usual{{.variable = Variable::default_queue}};
    const Lookup queue =
        capacity_queue({}, rule.default_queue.empty() ? usual : rule.default_queue);
    if (!queue.found()) {
      return reject(rule,
                    failure + "; and there is no default queue to fall back to: " + queue.failure);
    }
    choose(rule, Outcome::fell_back, queue.path, failure + "; the default queue is " + queue.path);
  }

  void choose(const Rule& rule, Outcome outcome, const std::string& path, std::string detail) {
    result_.mapping = Mapping::queue;
    result_.mapped_queue = path;
    note(rule, outcome, std::move(detail));
  }

  void reject(const Rule& rule, std::string why) {
    if (rule.action != Action::stop) result_.mapping = Mapping::rejected;
    result_.rejection = fmt::format("by rule {}: {}", rule.origin.rule, why);
    note(rule, Outcome::rejected, std::move(why));
  }

  void note(const Rule& rule, Outcome outcome, std::string detail) {
    if (trace_ == Trace::off) return;
    result_.trace.push_back({rule.origin.rule, rule.origin.text, outcome, std::move(detail)});
  }

  // ---- Values

  // Returns the value as it was submitted, which is empty if there is none.
  [[nodiscard]] std::string_view raw_value(Variable variable) const {
    const auto group = [&](std::size_t index) {
      return index < application_.groups.size() ? application_.groups[index] : std::string_view();
    };
    // These are in the order of Variable.
    const std::array<std::string_view, 7> values{
        "", application_.user, group(0), group(1), application_.name, specified(), default_queue_};
    return values.at(static_cast<std::size_t>(variable));
  }

  // Returns the value as part of a path. A secondary group counts only if `has_queue` says so.
  template <class HasQueue>
  [[nodiscard]] std::string value(Variable variable, const HasQueue& has_queue) const {
    const std::string_view raw = raw_value(variable);
    if (variable == Variable::specified || variable == Variable::default_queue) {
      return std::string(raw);
    }
    if (variable == Variable::application && raw.find_first_of(" /") != std::string_view::npos) {
      return {};
    }
    if (variable != Variable::secondary_group) return without_dots(raw);
    for (const auto& group : application_.groups) {
      std::string name = without_dots(group);
      if (group != application_.groups.front() && has_queue(name)) return name;
    }
    return {};
  }

  [[nodiscard]] Lookup no_value(const Segment& segment) const {
    if (!segment.is_variable())
      return failed("a variable in " + quote(segment.text) + " has no value");
    const std::string_view raw = raw_value(segment.variable);
    const std::string why = std::string(spelling(segment.variable)) + " has no value";
    if (segment.variable == Variable::specified)
      return failed(why + ": the application names no queue");
    if (segment.variable == Variable::secondary_group)
      return failed(why + ": no secondary group has a queue there");
    return failed(raw.empty() ? why : why + ": " + quote(raw) + " has a blank or a slash");
  }

  // ---- Targets

  [[nodiscard]] Lookup capacity_queue(const Rule& rule, const Target& target) const {
    Target path;
    const auto value_of = [&](Variable variable) {
      return value(variable, [&](const std::string& group) {
        Target candidate = path;
        candidate.push_back({.text = group});
        return tree_.find(tree_.expand(candidate).path) != nullptr;
      });
    };
    for (const Segment& segment : target) {
      std::string text = segment.text;
      if (segment.is_variable()) {
        text = value_of(segment.variable);
      } else if (rule.action == Action::set_default) {
        text = substitute(segment.text, value_of).value_or("");
      }
      if (text.empty()) return no_value(segment);
      extend(path, text, segment.create);
      if (path.size() > limits::queue_depth) return failed("the queue's path is too deep");
    }
    if (rule.action == Action::set_default) return {spelling(path)};
    return tree_.leaf(
        path, rule.dialect == Dialect::extended ? Requester::extended_rule : Requester::rule);
  }

  // Each segment is a rule of its own, whose result is the parent of the next one's.
  [[nodiscard]] Lookup fair_queue(const Target& target) const {
    std::string path(root);
    for (const Segment& segment : target) {
      const Queue* parent = tree_.find(path);
      if (parent != nullptr && parent->kind == QueueKind::leaf) {
        return failed(fmt::format("queue {} is a leaf, and can have no child", quote(path)));
      }
      const auto declared = [&](const std::string& name) {
        return tree_.find_declared(fmt::format("{}.{}", path, name)) != nullptr;
      };
      const bool fixed = !segment.is_variable();
      const std::string text = fixed ? segment.text : value(segment.variable, declared);
      if (text.empty()) return no_value(segment);
      const bool whole_path = fixed || segment.variable == Variable::specified;
      path = whole_path ? under_root(text) : fmt::format("{}.{}", path, text);
      if (path.find(".%") != std::string::npos)
        return failed("no queue can be named " + quote(path));
      if (!segment.create && tree_.find_declared(path) == nullptr)
        return failed("queue " + quote(path) + " is missing, and the rule may not create it");
    }
    return {path};
  }

  // ---- What the scheduler does after the rules

  void admit(Lookup lookup) {
    auto& [path, failure] = lookup;
    if (const Queue* queue = tree_.find(path); queue != nullptr && queue->reservable)
      path += '.' + reservation_default(path);
    if (lookup.found()) failure = tree_.refusal(path);
    if (!failure.empty()) {
      result_.rejection = std::move(failure);
      return;
    }
    result_.queue = path;
    result_.creates = tree_.find(path) == nullptr;
  }

  [[nodiscard]] Lookup unmapped_queue() const {
    if (config_.chain.dialect == Dialect::fair) return failed("no rule placed the application");
    if (!specified().empty()) return submitted_queue(specified());
    Lookup queue = submitted_queue("default");
    if (queue.found()) return queue;
    return failed("no rule placed the application, and there is no default queue: " +
                  queue.failure);
  }

  [[nodiscard]] Lookup submitted_queue(std::string_view name) const {
    Target path;
    extend(path, name, true);
    if (path.size() > limits::queue_depth) return failed("the queue's path is too deep");
    Lookup queue = tree_.leaf(path, Requester::application);
    if (!queue.found()) return queue;
    if (tree_.find_declared(queue.path) != nullptr && path.size() > 1 && path[0].text != root) {
      return failed(fmt::format("{} is a partial path: write {}", quote(name), quote(queue.path)));
    }
    const std::string_view declared = tree_.declared_ancestor(queue.path);
    if (declared != queue.path && tree_.find(declared)->kind == QueueKind::managed_parent) {
      return failed(fmt::format("only a rule can send an application to {}, since {} manages it",
                                quote(queue.path), quote(declared)));
    }
    return queue;
  }

  const Config& config_;
  const QueueTree& tree_;
  const Application& application_;
  Trace trace_;
  std::string default_queue_ = "root.default";
  QueueResolution result_;
};

}  // namespace

QueueResolution resolve(const Config& config, const Application& application, Trace trace) {
  return Resolver(config, application, trace).run();
}

}  // namespace berth::queues
