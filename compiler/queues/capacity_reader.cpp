// capacity-scheduler.xml: a flat list of properties, from which the tree is read top down.

#include "names.hpp"
#include "queues/settings.hpp"

#include <fmt/core.h>

namespace berth::queues {
namespace {

class CapacityReader {
 public:
  CapacityReader(const XmlFile& file, const Files& files, Findings& findings)
      : file_(file), files_(files), findings_(findings), properties_(file, files, findings) {}

  Config read(bool with_rules) && {
    std::vector<std::string> pending{std::string(root)};
    config_.tree.declare(pending.back());
    while (!pending.empty()) {
      const std::string path = std::move(pending.back());
      pending.pop_back();
      read_queue(path, pending);
    }
    if (config_.tree.find(root)->kind == QueueKind::leaf) {
      findings_.error(file_.origin(file_.root), fmt::format("there are no queues: {} is not set",
                                                            capacity_key("root.queues")));
    }
    read_settings(properties_, config_.tree, file_.origin(file_.root), findings_);
    config_.override_named = properties_.flag(capacity_key("queue-mappings-override.enable"));
    if (with_rules) read_chain();
    config_.text.config = properties_.text();
    return std::move(config_);
  }

 private:
  void read_queue(const std::string& path, std::vector<std::string>& pending) {
    Queue& queue = config_.tree.declare(path);
    if (const Source* children = properties_.get(capacity_key(path, "queues"))) {
      for (const auto& name : split_list(children->text())) {
        auto child = child_path(config_.tree, path, name, children->at(0), findings_);
        if (child.empty() || config_.tree.find(child) != nullptr) continue;
        queue.kind = QueueKind::parent;
        config_.tree.declare(child);
        pending.push_back(std::move(child));
      }
    }
    if (properties_.flag(capacity_key(path, "auto-create-child-queue.enabled"))) {
      queue.kind = QueueKind::managed_parent;
      queue.most_children =
          properties_.number(capacity_key(path, "auto-create-child-queue.max-queues"));
    } else if (properties_.flag(capacity_key(path, "auto-queue-creation-v2.enabled"))) {
      queue.kind = QueueKind::auto_parent;
      queue.most_children =
          properties_.number(capacity_key(path, "auto-queue-creation-v2.max-queues"));
      queue.creation_depth = creation_depth(properties_, path);
    }
    if (properties_.flag(capacity_key(path, "reservable"))) make_reservable(path, queue);
  }

  void make_reservable(const std::string& path, Queue& queue) {
    const Origin origin = properties_.get(capacity_key(path, "reservable"))->at(0);
    if (queue.kind != QueueKind::leaf || path == root)
      return findings_.error(origin,
                             quote(path) + " is a parent, and only a leaf can be reservable");
    queue = {.kind = QueueKind::parent, .reservable = true};
    config_.tree.declare(
        child_path(config_.tree, path, reservation_default(path), origin, findings_));
  }

  void read_chain() {
    const Source* format = properties_.get(capacity_key("mapping-rule-format"));
    const std::string_view word = format == nullptr ? "" : trim(format->text());
    if (word == "json") {
      warn_if_set("queue-mappings", "json");
      read_json_chain();
    } else if (word.empty() || word == "legacy") {
      warn_if_set("mapping-rule-json", "legacy");
      warn_if_set("mapping-rule-json-file", "legacy");
      read_legacy_chain();
    } else {
      findings_.error(format->at(0), fmt::format("unknown mapping-rule-format {}: it is legacy or "
                                                 "json",
                                                 quote(word)));
    }
  }

  void warn_if_set(std::string_view name, std::string_view format) {
    const auto value = properties_.peek(capacity_key(name));
    if (!value || trim(value->text()).empty()) return;
    findings_.warn(value->at(0),
                   fmt::format("{} is ignored, because mapping-rule-format is {}", name, format));
  }

  void read_legacy_chain() {
    if (const Source* rules = properties_.get(capacity_key("queue-mappings"))) {
      config_.chain = read_rules(*rules, findings_);
    }
    if (const Source* rules = properties_.get("yarn.scheduler.queue-placement-rules.app-name")) {
      append_application_rules(*rules, config_.chain, findings_);
    }
  }

  void read_json_chain() {
    const Source* inline_rules = properties_.get(capacity_key("mapping-rule-json"));
    if (inline_rules != nullptr && !trim(inline_rules->text()).empty()) {
      config_.chain = read_json_rules(*inline_rules, findings_);
      return;
    }
    const auto path = properties_.peek(capacity_key("mapping-rule-json-file"));
    if (!path || trim(path->text()).empty()) return;
    std::optional<Source> rules;
    try {
      rules = files_.open(beside(file_.name, trim(path->text())));
    } catch (const Error& error) {
      findings_.fail(path->at(0), fmt::format("mapping-rule-json-file: {}", error.what()));
    }
    replace_rules(config_, *rules, findings_);
  }

  const XmlFile& file_;
  const Files& files_;
  Findings& findings_;
  Properties properties_;
  Config config_;
};

}  // namespace

Config read_capacity_xml(const XmlFile& file, bool with_rules, const Files& files,
                         Findings& findings) {
  return CapacityReader(file, files, findings).read(with_rules);
}

}  // namespace berth::queues
