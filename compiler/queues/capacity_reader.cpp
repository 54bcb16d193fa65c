// A capacity-scheduler.xml is a flat list of properties, from which the tree is read top down.

#include <fmt/core.h>
#include <berth/limits.hpp>

#include "names.hpp"
#include "queues/properties.hpp"

namespace berth::queues {
namespace {

constexpr std::string_view labels_key = "accessible-node-labels";
constexpr std::string_view default_label_key = "default-node-label-expression";
constexpr std::string_view state_key = "state";
constexpr std::size_t most_work = 40 * limits::queues;  // Work counts labels and segments.

// Says whether `wide` reaches every label that `narrow` does. Both lists are sorted.
bool covers(const PartitionAccess& wide, const PartitionAccess& narrow) {
  return !wide.accessible ||
         (narrow.accessible && std::ranges::includes(*wide.accessible, *narrow.accessible));
}

// Returns how many levels of queues may be created below `path`.
std::size_t creation_depth(Properties& properties, std::string_view path) {
  constexpr std::string_view name = "auto-queue-creation-v2.maximum-queue-depth";
  auto depth = properties.number(capacity_key(path, name));
  if (!depth) depth = properties.number(capacity_key(name));
  return depth.value_or(Queue().creation_depth);
}

// Gives node labels and a state to the declared queues, and to all that could be created. A queue
// takes them from its own properties, from a template if it is created, or else from its parent.
class SettingsReader {
 public:
  SettingsReader(Properties& properties, QueueTree& tree, const Origin& file, Findings& findings)
      : properties_(properties), tree_(tree), file_(file), findings_(findings) {}

  void read() && {
    for (const auto& entry : tree_.queues()) parents_.try_emplace(entry.first);
    for (const auto& entry : properties_.all()) note_owner(entry.first);
    for (auto& [path, as_parent] : parents_) {
      const Settings above = path == root ? Settings() : parents_.at(std::string(parent_of(path)));
      const Queue* declared = tree_.find(path);
      as_parent = derive(above, path, declared != nullptr && declared->kind == QueueKind::leaf);
      tree_.set_settings(path, {declared != nullptr ? as_parent : derive(above, path, true),
                                created_below(path, as_parent)});
    }
  }

 private:
  void spend(std::size_t work) {
    work_ += work;
    if (work_ <= most_work) return;
    findings_.fail(file_, "the queues have too many node labels or templates", ErrorCode::limit);
  }

  // A property may name a queue that is not declared, and then applies once that is created.
  void note_owner(std::string_view name) {
    const std::string_view setting = short_name(name);
    if (setting != labels_key && setting != default_label_key && setting != state_key) return;
    if (!name.starts_with(capacity_key("root.")) || name.size() > 2 * limits::name_bytes) return;
    std::string_view path = parent_of(name).substr(capacity_key("").size());
    most_wildcards_ = std::max<std::size_t>(most_wildcards_, std::ranges::count(path, '*'));
    for (const char* rest : {".*", ".auto-queue-creation-v2.", ".leaf-queue-template"})
      path = path.substr(0, path.find(rest));
    const Queue* ancestor = tree_.find(tree_.declared_ancestor(path));
    if (ancestor == nullptr || !ancestor->creates()) return;
    for (; parents_.try_emplace(std::string(path)).second; path = parent_of(path))
      spend(path.size());
  }

  // Returns the settings of a leaf with no properties of its own, at each level below `path`. Two
  // levels past the last wildcard no template applies, so deeper levels are all alike.
  std::vector<Settings> created_below(std::string path, Settings parent) {
    const std::string ancestor(tree_.declared_ancestor(path));
    const Queue& creator = *tree_.find(ancestor);
    if (!creator.creates()) return {parent};
    std::vector<Settings> levels;
    for (;;) {
      path += ".%new";
      levels.push_back(derive(parent, path, true));
      if (depth_of(path) - depth_of(ancestor) >= creator.creation_depth ||
          levels.size() == most_wildcards_ + 2)
        return levels;
      parent = derive(parent, path, false);
    }
  }

  // Returns the paths and templates whose properties apply to a queue, the strongest first.
  std::vector<std::string> owners(const std::string& path, bool is_leaf) {
    const std::string_view ancestor = tree_.declared_ancestor(path);
    if (ancestor == path) return {path};
    if (tree_.find(ancestor)->kind == QueueKind::managed_parent)
      return {fmt::format("{}.leaf-queue-template", ancestor), path};
    const std::string_view parent = parent_of(path);
    const std::size_t most =
        std::min({most_wildcards_, depth_of(parent) - 1, creation_depth(properties_, parent)});
    std::vector<std::string> found{path};
    for (const char* kind : {is_leaf ? "leaf-template" : "parent-template", "template"}) {
      std::string stars;
      for (auto named = parent; stars.size() <= 2 * most; named = parent_of(named), stars += ".*")
        found.push_back(fmt::format("{}{}.auto-queue-creation-v2.{}", named, stars, kind));
    }
    return found;
  }

  // Every owner is asked, so that the stored text also keeps the values that are overridden.
  const Source* find(const std::vector<std::string>& owners, std::string_view setting) {
    const Source* strongest = nullptr;
    for (const auto& owner : owners) {
      const Source* value = properties_.get(capacity_key(owner, setting));
      if (strongest == nullptr) strongest = value;
    }
    return strongest;
  }

  Settings derive(const Settings& parent, const std::string& path, bool is_leaf) {
    const auto sources = owners(path, is_leaf);
    Settings settings = parent;
    // The root reaches every label, whatever it lists.
    if (const Source* list = path == root ? nullptr : find(sources, labels_key))
      set_labels(settings, *list, path);
    set_default_label(settings, find(sources, default_label_key), path, is_leaf);
    if (const Source* state = find(sources, state_key)) set_state(settings, *state, path);
    spend(sources.size() * (most_wildcards_ + 1));
    if (settings.access.accessible) spend(settings.access.accessible->size());
    return settings;
  }

  void set_labels(Settings& settings, const Source& list, const std::string& path) {
    const auto names = split_list(list.text());
    const std::set<std::string> sorted(names.begin(), names.end());
    PartitionAccess own;
    if (!sorted.contains("*")) own.accessible.emplace(sorted.begin(), sorted.end());
    if (covers(own, settings.access)) own.default_partition = settings.access.default_partition;
    if (!covers(settings.access, own)) {
      refuse(settings, path, list.at(0),
             "the accessible-node-labels of " + quote(path) + " must be among its parent's");
    }
    settings.access = std::move(own);
  }

  void set_default_label(Settings& settings, const Source* value, const std::string& path,
                         bool is_leaf) {
    std::string& label = settings.access.default_partition;
    if (value != nullptr) label = trim(value->text());
    const Origin origin = value != nullptr ? value->at(0) : file_;
    if (label.find("&&") != std::string::npos || label.size() > limits::name_bytes) {
      findings_.fail(origin,
                     fmt::format("the {} of {} must be one label", default_label_key, quote(path)));
    }
    if (!is_leaf || settings.access.allows(label)) return;
    const std::string why = fmt::format("the default label {} of {} is not in its {}", quote(label),
                                        quote(path), labels_key);
    if (tree_.find(path) != nullptr) return findings_.error(origin, why);
    refuse(settings, path, origin, why);
    // The queue may have been created under earlier rules, and must still be served.
    label.clear();
  }

  void set_state(Settings& settings, const Source& state, const std::string& path) {
    const std::string word = lower_case(trim(state.text()));
    if (word == "stopped") {
      settings.stopped = path;
    } else if (word != "running") {
      refuse(settings, path, state.at(0),
             fmt::format("the state of {} is {}: it must be RUNNING or STOPPED", quote(path),
                         quote(trim(state.text()))));
    } else if (!settings.stopped.empty()) {
      refuse(settings, path, state.at(0),
             fmt::format("{} cannot be RUNNING while {} is STOPPED: remove its state", quote(path),
                         quote(settings.stopped)));
    }
  }

  // Hadoop refuses the whole file for a declared queue. Any other queue just fails to be created.
  void refuse(Settings& settings, const std::string& path, const Origin& origin,
              const std::string& why) {
    if (tree_.find(path) != nullptr) return findings_.error_unless_stored(origin, why);
    if (warned_.emplace(origin.file, origin.line).second)
      findings_.warn(origin, why + ", so such a queue cannot be created");
    settings.fault = why;
  }

  Properties& properties_;
  QueueTree& tree_;
  const Origin& file_;
  Findings& findings_;
  std::map<std::string, Settings> parents_;  // Each queue passes these on. A parent sorts first.
  std::set<std::pair<std::string, std::size_t>> warned_;
  std::size_t most_wildcards_ = 0;
  std::size_t work_ = 0;
};

void make_reservable(Properties& properties, QueueTree& tree, const std::string& path,
                     Findings& findings) {
  const Origin origin = properties.get(capacity_key(path, "reservable"))->at(0);
  Queue& queue = tree.declare(path);
  if (queue.kind != QueueKind::leaf || path == root)
    return findings.error(origin, quote(path) + " is a parent, and only a leaf can be reservable");
  queue = {.kind = QueueKind::parent, .reservable = true};
  tree.declare(tree.child_path(path, reservation_default(path), origin, findings));
}

void read_creation(Properties& properties, const std::string& path, Queue& queue) {
  const auto key = [&](std::string_view name) { return capacity_key(path, name); };
  if (properties.flag(key("auto-create-child-queue.enabled"))) {
    queue.kind = QueueKind::managed_parent;
    queue.most_children = properties.number(key("auto-create-child-queue.max-queues"));
  } else if (properties.flag(key("auto-queue-creation-v2.enabled"))) {
    queue.kind = QueueKind::auto_parent;
    queue.most_children = properties.number(key("auto-queue-creation-v2.max-queues"));
    queue.creation_depth = creation_depth(properties, path);
  }
}

QueueTree read_tree(Properties& properties, Findings& findings) {
  QueueTree tree;
  for (std::vector pending{std::string(root)}; !pending.empty();) {
    const std::string path = std::move(pending.back());
    pending.pop_back();
    Queue& queue = tree.declare(path);
    if (const Source* children = properties.get(capacity_key(path, "queues"))) {
      for (const auto& name : split_list(children->text())) {
        auto child = tree.child_path(path, name, children->at(0), findings);
        if (child.empty() || tree.find(child) != nullptr) continue;
        queue.kind = QueueKind::parent;
        tree.declare(child);
        pending.push_back(std::move(child));
      }
    }
    read_creation(properties, path, queue);
    if (properties.flag(capacity_key(path, "reservable")))
      make_reservable(properties, tree, path, findings);
  }
  return tree;
}

// Returns a property's name without the queue and the label that it is for.
std::string kind_of(const QueueTree& tree, std::string_view name) {
  const std::string_view queue = tree.declared_ancestor(parent_of(name));
  const std::string_view rest = name.substr(queue.empty() ? 0 : queue.size() + 1);
  if (!rest.starts_with(labels_key) || depth_of(rest) <= 2) return std::string(rest);
  return fmt::format("{}.LABEL.{}", labels_key, short_name(rest));
}

// It comes last, since it warns of the properties that nothing has read.
QueueSizes read_sizes(Properties& properties, const QueueTree& tree, Findings& findings) {
  SizeReader sizes(findings);
  for (const auto& [path, queue] : tree.queues()) {
    for (const char* setting : {"capacity", "maximum-capacity"}) {
      if (const Source* value = properties.get(capacity_key(path, setting)))
        sizes.read(setting, path, *value);
    }
  }
  const std::string prefix = capacity_key("");
  for (const auto& [name, value] : properties.all()) {
    if (!name.starts_with(prefix) || properties.has_read(name)) continue;
    const std::string kind = kind_of(tree, std::string_view(name).substr(prefix.size()));
    if (!kind.starts_with("mapping-rule") && !kind.starts_with("queue-mappings"))
      sizes.note_unapplied(kind, value.at(0));
  }
  return std::move(sizes).finish();
}

void warn_if_set(Properties& properties, std::string_view name, std::string_view format,
                 Findings& findings) {
  const auto value = properties.peek(capacity_key(name));
  if (!value || trim(value->text()).empty()) return;
  findings.warn(value->at(0),
                fmt::format("{} is ignored, because mapping-rule-format is {}", name, format));
}

void read_legacy_chain(Properties& properties, Chain& chain, Findings& findings) {
  for (const char* name : {"mapping-rule-json", "mapping-rule-json-file"})
    warn_if_set(properties, name, "legacy", findings);
  if (const Source* rules = properties.get(capacity_key("queue-mappings")))
    chain = read_rules(*rules, findings);
  if (const Source* rules = properties.get("yarn.scheduler.queue-placement-rules.app-name"))
    append_application_rules(*rules, chain, findings);
}

void read_json_chain(Properties& properties, const XmlFile& file, const Files& files,
                     Config& config, Findings& findings) {
  warn_if_set(properties, "queue-mappings", "json", findings);
  const Source* inline_rules = properties.get(capacity_key("mapping-rule-json"));
  if (inline_rules != nullptr && !trim(inline_rules->text()).empty()) {
    config.chain = read_json_rules(*inline_rules, findings);
    return;
  }
  const auto path = properties.peek(capacity_key("mapping-rule-json-file"));
  if (!path || trim(path->text()).empty()) return;
  std::optional<Source> rules;
  try {
    rules = files.open(file.beside(trim(path->text())));
  } catch (const Error& error) {
    findings.fail(path->at(0), fmt::format("mapping-rule-json-file: {}", error.what()));
  }
  replace_rules(config, *rules, findings);
}

}  // namespace

Config read_capacity_xml(const XmlFile& file, bool with_rules, const Files& files,
                         Findings& findings) {
  Properties properties(file, files, findings);
  Config config{.tree = read_tree(properties, findings)};
  const Origin origin = file.origin(file.root);
  if (config.tree.find(root)->kind == QueueKind::leaf)
    findings.error(origin, "there are no queues: " + capacity_key("root.queues") + " is not set");
  SettingsReader(properties, config.tree, origin, findings).read();
  config.override_named = properties.flag(capacity_key("queue-mappings-override.enable"));
  if (with_rules) {
    const Source* format = properties.get(capacity_key("mapping-rule-format"));
    const std::string_view word = format == nullptr ? "" : trim(format->text());
    if (word == "json") {
      read_json_chain(properties, file, files, config, findings);
    } else if (word.empty() || word == "legacy") {
      read_legacy_chain(properties, config.chain, findings);
    } else {
      findings.error(format->at(0),
                     "unknown mapping-rule-format " + quote(word) + ": it is legacy or json");
    }
  }
  config.sizes = read_sizes(properties, config.tree, findings);
  config.text.config = properties.text();
  return config;
}

}  // namespace berth::queues
