// capacity-scheduler.xml: a flat list of properties, from which the tree is read top down.

#include <berth/limits.hpp>

#include "names.hpp"
#include "queues/properties.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

namespace berth::queues {
namespace {

constexpr std::string_view key_prefix = "yarn.scheduler.capacity.";

class CapacityReader {
 public:
  CapacityReader(const XmlFile& file, Findings& findings)
      : file_(file), findings_(findings), properties_(file, findings) {}

  Config read(bool with_rules, const FileReader& read_file) && {
    std::vector<std::string> pending{std::string(root)};
    config_.tree.declare(pending.back());
    while (!pending.empty()) {
      const std::string path = std::move(pending.back());
      pending.pop_back();
      read_queue(path, pending);
    }
    if (config_.tree.find(root)->kind == QueueKind::leaf) {
      findings_.error(file_.origin(file_.root),
                      fmt::format("there are no queues: {}root.queues is not set", key_prefix));
    }
    config_.override_named = properties_.flag(key("queue-mappings-override.enable"));
    if (with_rules) read_chain(read_file);
    config_.text.config = properties_.text();
    return std::move(config_);
  }

 private:
  static std::string key(std::string_view name) { return fmt::format("{}{}", key_prefix, name); }
  static std::string key(std::string_view path, std::string_view name) {
    return fmt::format("{}{}.{}", key_prefix, path, name);
  }

  void read_queue(const std::string& path, std::vector<std::string>& pending) {
    Queue& queue = config_.tree.declare(path);
    if (const Source* children = properties_.get(key(path, "queues"))) {
      for (const auto& name : split_list(children->text())) {
        auto child = child_path(config_.tree, path, name, children->at(0), findings_);
        if (child.empty() || config_.tree.find(child) != nullptr) continue;
        queue.kind = QueueKind::parent;
        config_.tree.declare(child);
        pending.push_back(std::move(child));
      }
    }
    if (properties_.flag(key(path, "auto-create-child-queue.enabled"))) {
      queue.kind = QueueKind::managed_parent;
    } else if (properties_.flag(key(path, "auto-queue-creation-v2.enabled"))) {
      queue.kind = QueueKind::auto_parent;
      read_creation_depth(path, queue);
    }
    queue.stopped = is_stopped(path);
    read_partitions(path, queue);
  }

  bool is_stopped(const std::string& path) {
    const Source* state = properties_.get(key(path, "state"));
    const std::string word = state == nullptr ? "running" : lower_case(trim(state->text()));
    if (word != "running" && word != "stopped") {
      findings_.warn(
          state->at(0),
          fmt::format("the state {} of {} is taken as RUNNING. Hadoop takes only that and STOPPED",
                      quote(trim(state->text())), quote(path)));
    }
    return word == "stopped";
  }

  void read_creation_depth(const std::string& path, Queue& queue) {
    constexpr std::string_view name = "auto-queue-creation-v2.maximum-queue-depth";
    const Source* depth = properties_.get(key(path, name));
    if (depth == nullptr) depth = properties_.get(key(name));
    if (depth == nullptr) return;
    const std::string_view digits = trim(depth->text());
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), queue.creation_depth);
    if (error != std::errc() || end != digits.end()) {
      findings_.error(depth->at(0), fmt::format("{} is not a number: {}", name, quote(digits)));
    }
  }

  void read_partitions(const std::string& path, Queue& queue) {
    if (const Queue* parent = config_.tree.find(parent_of(path))) queue.access = parent->access;
    overlay(path, queue.access);
    queue.access_of_created = queue.access;
    if (queue.kind == QueueKind::managed_parent) {
      overlay(path + ".leaf-queue-template", queue.access_of_created);
    } else if (queue.kind == QueueKind::auto_parent) {
      overlay(path + ".auto-queue-creation-v2.template", queue.access_of_created);
      overlay(path + ".auto-queue-creation-v2.leaf-template", queue.access_of_created);
    }
  }

  // Changes inherited access by the properties under `path`. The root can reach every partition.
  void overlay(const std::string& path, PartitionAccess& access) {
    const Source* list =
        path == root ? nullptr : properties_.get(key(path, "accessible-node-labels"));
    if (list != nullptr) {
      auto names = split_list(list->text());
      const bool all = std::ranges::find(names, "*") != names.end();
      access.accessible = all ? std::nullopt : std::optional(std::move(names));
      if (!access.allows(access.default_partition)) access.default_partition.clear();
    }
    if (access.accessible) listed_partitions_ += access.accessible->size();
    if (listed_partitions_ > 10 * limits::queues) {
      findings_.fail(file_.origin(file_.root), "the queues list too many node labels");
    }
    const Source* usual = properties_.get(key(path, "default-node-label-expression"));
    if (usual == nullptr) return;
    access.default_partition = trim(usual->text());
    if (access.default_partition.find("&&") != std::string::npos ||
        access.default_partition.size() > limits::name_bytes) {
      findings_.error(usual->at(0), fmt::format("the default-node-label-expression of {} must be "
                                                "one label",
                                                quote(path)));
    } else if (!access.allows(access.default_partition)) {
      findings_.error(usual->at(0),
                      fmt::format("the default label {} of {} is not in its accessible-node-labels",
                                  quote(access.default_partition), quote(path)));
    }
  }

  void read_chain(const FileReader& read_file) {
    const Source* format = properties_.get(key("mapping-rule-format"));
    const std::string_view word = format == nullptr ? "" : trim(format->text());
    if (word == "json") {
      warn_if_set("queue-mappings", "json");
      read_json_chain(read_file);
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
    const auto value = properties_.peek(key(name));
    if (!value || trim(value->text()).empty()) return;
    findings_.warn(value->at(0),
                   fmt::format("{} is ignored, because mapping-rule-format is {}", name, format));
  }

  void read_legacy_chain() {
    if (const Source* rules = properties_.get(key("queue-mappings"))) {
      config_.chain = read_rules(*rules, findings_);
    }
    if (const Source* rules = properties_.get("yarn.scheduler.queue-placement-rules.app-name")) {
      append_application_rules(*rules, config_.chain, findings_);
    }
  }

  void read_json_chain(const FileReader& read_file) {
    const Source* inline_rules = properties_.get(key("mapping-rule-json"));
    if (inline_rules != nullptr && !trim(inline_rules->text()).empty()) {
      config_.chain = read_json_rules(*inline_rules, findings_);
      return;
    }
    const auto path = properties_.peek(key("mapping-rule-json-file"));
    if (!path || trim(path->text()).empty()) return;
    std::optional<Source> rules;
    try {
      rules = read_file(std::string(trim(path->text())));
    } catch (const Error& error) {
      findings_.fail(path->at(0), fmt::format("mapping-rule-json-file: {}", error.what()));
    }
    config_.chain = read_rules(*rules, findings_);
    config_.text.rules = trim(rules->text());
  }

  const XmlFile& file_;
  Findings& findings_;
  Properties properties_;
  Config config_;
  std::size_t listed_partitions_ = 0;
};

}  // namespace

Config read_capacity_xml(const XmlFile& file, bool with_rules, const FileReader& read_file,
                         Findings& findings) {
  return CapacityReader(file, findings).read(with_rules, read_file);
}

}  // namespace berth::queues
