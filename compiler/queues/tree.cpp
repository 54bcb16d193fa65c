#include "queues/tree.hpp"

#include <berth/limits.hpp>

#include "names.hpp"

#include <fmt/core.h>

namespace berth::queues {
namespace {

// In the order of Variable.
constexpr std::array<std::string_view, 7> variable_names = {
    "", "%user", "%primary_group", "%secondary_group", "%application", "%specified", "%default"};

// Says why no queue can have this as a segment, or nothing if one can.
std::string name_fault(std::string_view name) {
  if (name.empty()) return "a segment of the name is empty";
  const bool has_control = std::ranges::any_of(
      name, [](char c) { return static_cast<unsigned char>(c) < ' ' || c == 0x7f; });
  const bool is_unfit =
      has_control || name.starts_with('%') || name.find('.') != std::string_view::npos;
  return is_unfit ? "no queue can be named " + quote(name) : "";
}

std::string is_parent(std::string_view path) {
  return fmt::format("queue {} is a parent, and only a leaf takes applications", quote(path));
}

std::string missing(std::string_view path, std::string_view why) {
  return fmt::format("queue {} is missing, and {}", quote(path), why);
}

}  // namespace

std::string_view spelling(Variable variable) {
  return variable_names.at(static_cast<std::size_t>(variable));
}

Variable leading_variable(std::string_view text) {
  for (std::size_t i = 1; i < variable_names.size(); ++i) {
    if (text.starts_with(variable_names.at(i))) return static_cast<Variable>(i);
  }
  return Variable::none;
}

void extend(Target& target, std::string_view text, bool create) {
  for (const auto part : split(text, '.'))
    target.push_back({Variable::none, std::string(part), create});
}

std::string spelling(const Target& target) {
  std::string text;
  for (const Segment& segment : target)
    text.append(segment.text).append(spelling(segment.variable)) += '.';
  if (!text.empty()) text.pop_back();
  return text;
}

Target fixed_prefix(const Target& target) {
  return {target.begin(), std::ranges::find_if(target, &Segment::is_variable)};
}

bool is_fixed(const Target& target) {
  return std::ranges::none_of(target, &Segment::is_variable);
}

bool uses(const Target& target, Variable variable) {
  return std::ranges::find(target, variable, &Segment::variable) != target.end();
}

std::string under_root(std::string_view name) {
  const bool rooted = name.substr(0, name.find('.')) == root;
  return rooted ? std::string(name) : fmt::format("{}.{}", root, name);
}

std::string_view parent_of(std::string_view path) {
  const auto dot = path.rfind('.');
  return path.substr(0, dot == std::string_view::npos ? 0 : dot);
}

std::string_view short_name(std::string_view path) {
  return path.substr(path.rfind('.') + 1);
}

std::size_t depth_of(std::string_view path) {
  return static_cast<std::size_t>(std::ranges::count(path, '.')) + 1;
}

std::string reservation_default(std::string_view path) {
  return fmt::format("{}-default", short_name(path));
}

std::string QueueTree::child_path(std::string_view parent, std::string_view name,
                                  const Origin& origin, Findings& findings) const {
  if (const auto fault = name_fault(name); !fault.empty()) {
    findings.error(origin, fmt::format("under {}: {}", quote(parent), fault));
    return {};
  }
  std::string path = fmt::format("{}.{}", parent, name);
  if (depth_of(path) > limits::queue_depth || path.size() > limits::name_bytes) {
    findings.fail(origin,
                  fmt::format("queue {} is past the limit of {} levels or {} bytes", quote(path),
                              limits::queue_depth, limits::name_bytes),
                  ErrorCode::limit);
  }
  if (queues_.size() >= limits::queues) {
    findings.fail(origin, fmt::format("too many queues: the limit is {}", limits::queues),
                  ErrorCode::limit);
  }
  return path;
}

Queue& QueueTree::declare(const std::string& path) {
  const auto [entry, added] = queues_.try_emplace(path);
  if (added) by_short_name_.emplace(short_name(path), path);
  if (added) ++child_counts_[std::string(parent_of(path))];
  return entry->second;
}

bool QueueTree::create(std::string_view path) {
  if (find(path) != nullptr || !creation_fault(path).empty()) return false;
  for (auto kind = QueueKind::leaf; find(path) == nullptr; kind = QueueKind::auto_parent) {
    declare(std::string(path)) = {.kind = kind, .created = true};
    path = parent_of(path);
  }
  return true;
}

void QueueTree::forget_created() {
  for (const auto& [path, queue] : queues_) {
    if (queue.created) --child_counts_[std::string(parent_of(path))];
  }
  std::erase_if(by_short_name_, [&](const auto& entry) { return find(entry.second)->created; });
  std::erase_if(queues_, [](const auto& entry) { return entry.second.created; });
}

void QueueTree::set_settings(const std::string& path, SubtreeSettings settings) {
  settings_.insert_or_assign(path, std::move(settings));
}

const Settings& QueueTree::settings_of(std::string_view path) const {
  static const Settings open;
  for (std::size_t level = 0; !path.empty(); path = parent_of(path), ++level) {
    const auto entry = settings_.find(path);
    if (entry == settings_.end()) continue;
    const auto& [own, below] = entry->second;
    return level == 0 ? own : below[std::min(level, below.size()) - 1];
  }
  return open;
}

const Queue* QueueTree::find(std::string_view path) const {
  const auto entry = queues_.find(path);
  return entry == queues_.end() ? nullptr : &entry->second;
}

const Queue* QueueTree::find_declared(std::string_view path) const {
  const Queue* queue = find(path);
  return queue != nullptr && !queue->created ? queue : nullptr;
}

std::string_view QueueTree::declared_ancestor(std::string_view path) const {
  while (!path.empty() && find_declared(path) == nullptr) path = parent_of(path);
  return path;
}

Lookup QueueTree::expand(const Target& path) const {
  const std::string text = spelling(path);
  if (path.empty() || std::ranges::any_of(path, [](auto& name) { return name.text.empty(); })) {
    return failed(fmt::format("{} has an empty segment", quote(text)));
  }
  const std::string& first = path.front().text;
  if (first == root) return {text};
  const auto [begin, end] = by_short_name_.equal_range(first);
  if (begin == end)
    return failed("queue " + quote(first) + " is missing: no queue has that short name");
  if (std::next(begin) != end) {
    return failed(fmt::format("the short name {} is ambiguous: both {} and {} have it",
                              quote(first), quote(begin->second), quote(std::next(begin)->second)));
  }
  return {begin->second + text.substr(first.size())};
}

Lookup QueueTree::leaf(const Target& path, Requester requester) const {
  const bool extended = requester == Requester::extended_rule;
  Lookup full = expand(path);
  if (!full.found() && extended && !path.empty() && path.front().create &&
      !by_short_name_.contains(path.front().text)) {
    full = {fmt::format("{}.{}", root, spelling(path))};
  }
  if (!full.found()) return full;
  if (const Queue* queue = find(full.path)) {
    const bool takes_it = queue->reservable && requester == Requester::application;
    return queue->kind == QueueKind::leaf || takes_it ? full : failed(is_parent(full.path));
  }

  std::string_view ancestor = full.path;
  std::size_t levels = 0;
  for (; find(ancestor) == nullptr; ancestor = parent_of(ancestor), ++levels) {
    if (levels == 2 && requester != Requester::application)
      return failed(missing(full.path, "a rule creates two levels at most"));
    const Segment& name = path.at(path.size() - 1 - levels);
    if (!name.create) return failed(missing(ancestor, "the rule may not create it"));
    if (auto fault = name_fault(name.text); !fault.empty()) return failed(std::move(fault));
  }
  const Queue& parent = *find(ancestor);
  if (!parent.creates()) {
    return failed(missing(full.path, quote(ancestor) + " does not create queues"));
  }
  if (levels >= 2 && parent.kind == QueueKind::managed_parent && !extended) {
    return failed(missing(full.path, quote(ancestor) + " creates one level only"));
  }
  return full;
}

std::string QueueTree::creation_fault(std::string_view path) const {
  if (path.size() > limits::name_bytes) {
    return fmt::format("queue {} is longer than {} bytes", quote(path), limits::name_bytes);
  }
  std::size_t levels = 0;
  std::string_view ancestor = path;
  for (; find_declared(ancestor) == nullptr; ancestor = parent_of(ancestor), ++levels) {
    if (auto fault = name_fault(short_name(ancestor)); !fault.empty()) return fault;
    const Queue* made = find(ancestor);
    if (made != nullptr && !made->creates()) return missing(path, quote(ancestor) + " is a leaf");
  }
  const Queue& declared = *find(ancestor);
  if (!declared.creates()) return missing(path, quote(ancestor) + " does not create queues");
  if (levels > declared.creation_depth) {
    return missing(path, fmt::format("{} creates queues to a depth of {} only", quote(ancestor),
                                     declared.creation_depth));
  }
  if (queues_.size() + levels > limits::queues) {
    return missing(path, fmt::format("the limit of {} queues is reached", limits::queues));
  }
  return {};
}

std::string QueueTree::refusal(std::string_view path) const {
  const Settings& settings = settings_of(path);
  if (!settings.stopped.empty()) return fmt::format("queue {} is stopped", quote(settings.stopped));
  if (const Queue* queue = find(path)) return queue->kind == QueueKind::leaf ? "" : is_parent(path);
  if (auto fault = creation_fault(path); !fault.empty()) return fault;
  if (!settings.fault.empty()) return missing(path, settings.fault);
  std::string_view parent = path;
  while (find(parent) == nullptr) parent = parent_of(parent);
  const auto most = find(parent)->most_children;
  if (!most || value_or_default(child_counts_, std::string(parent)) < *most) return {};
  return missing(path, fmt::format("{} has reached its max-queues of {}", quote(parent), *most));
}

}  // namespace berth::queues
