#include "intake.hpp"

#include <berth/error.hpp>
#include <berth/limits.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "constraint/expression_parser.hpp"
#include "constraint/printer.hpp"
#include "locality.hpp"
#include "names.hpp"
#include "table/asks.hpp"
#include "table/policies.hpp"
#include "table/resources.hpp"
#include "table/topology.hpp"

namespace berth::engine {
namespace {

constexpr std::size_t most_warnings = 20;
constexpr std::chrono::hours longest_wait(24 * 365 * 100);

// One request's, by name.
using Entries = std::map<std::string_view, const ResourceRequest*>;

[[noreturn]] void refuse(const std::string& why) {
  throw Error(ErrorCode::invalid_argument, why);
}

void check_partition(const Snapshot& view, const ResourceRequest& entry) {
  if (!entry.partition || entry.partition->empty()) return;
  const std::string& name = *entry.partition;
  if (entry.name != any_location) refuse("a partition is allowed on the '*' entry only");
  if (table::is_declared_partition(view, name)) return;
  if (name.find("&&") != std::string::npos || name.find("||") != std::string::npos) {
    refuse("a request names one partition, not an expression such as " + quote(name));
  }
  throw Error(ErrorCode::not_found, "the partition " + quote(name) + " is not declared");
}

class Intake {
 public:
  Intake(const Snapshot& view, std::string_view app)
      : view_(view), app_(app), levels_(level_names(view)) {}

  CheckedAsk run(std::span<const ResourceRequest> entries) && {
    for (const ResourceRequest& entry : entries) {
      try {
        checked_.entries.push_back(check(entry));
      } catch (const Error& error) {
        throw Error(error.code(), fmt::format("requests[{}] ({}): {}", checked_.entries.size(),
                                              quote(entry.name), error.what()));
      }
    }
    std::map<std::pair<std::int32_t, std::int64_t>, Entries> requests;
    for (const ResourceRequest& entry : checked_.entries) {
      requests[{entry.priority, entry.id}][entry.name] = &entry;
    }
    for (const auto& [key, changes] : requests) review(changes);
    return std::move(checked_);
  }

 private:
  ResourceRequest check(ResourceRequest entry) {
    check_name("the name", entry.name);
    if (entry.count < 0) refuse("the count is negative");
    if (entry.locality_wait.count() < 0 || entry.locality_wait > longest_wait) {
      refuse("a locality wait is from zero to a hundred years");
    }
    if (entry.execution_type > ExecutionType::opportunistic) refuse("unknown execution type");
    table::check_resources(entry.resources);
    check_partition(view_, entry);
    if (entry.count > 0 && entry.partition && reachable_.insert(*entry.partition).second) {
      // Merging refuses a partition that the application's queue may not use.
      Query({.app = std::string(app_), .partition = entry.partition}).refresh(view_);
    }
    entry.tags = tag_set("the tag", std::move(entry.tags));
    check_limit("tags", entry.tags.size(), limits::ask_tags);
    if (!entry.expression.empty()) {
      const auto parsed = constraint::parse_expression(entry.expression, {.levels = levels_});
      entry.expression = to_text(parsed.tree);
      check_limit("bytes in an expression", entry.expression.size(), limits::ask_expression_bytes);
      for (const auto& warning : parsed.warnings) warn(entry, warning);
    }
    return entry;
  }

  void review(const Entries& changes) {
    if (std::ranges::all_of(changes, [](const auto& each) { return each.second->count == 0; })) {
      return;
    }
    const ResourceRequest& sample = *changes.begin()->second;
    const auto record =
        table::request_index().find(view_, table::request_key(app_, sample.priority, sample.id));
    const Ask stored = record ? table::read_request(view_, record) : Ask{};
    Entries entries = changes;
    for (const ResourceRequest& entry : stored.requests) entries.emplace(entry.name, &entry);
    std::erase_if(entries, [](const auto& each) { return each.second->count == 0; });

    const auto any = entries.find(any_location);
    if (any == entries.end()) {
      return warn(sample, "it has no '*' entry, so nothing will be granted");
    }
    const auto allows = [&](const auto& each) { return allows_a_node(*each.second, entries); };
    if (std::ranges::none_of(entries, allows)) {
      warn(sample, "its locality is strict and allows no node that the table has");
    }
    for (const auto& [name, entry] : changes) {
      if (entry->count > 0) review_entry(*entry, entries);
    }
  }

  [[nodiscard]] bool allows_a_node(const ResourceRequest& entry, const Entries& entries) const {
    if (entry.name == any_location || is_rack(view_, entry.name)) return entry.relax_locality;
    const auto node = table::node_index().find(view_, entry.name);
    return node && entries.contains(rack_of(view_, slot_of(view_, node)));
  }

  void review_entry(const ResourceRequest& entry, const Entries& entries) {
    for (const auto& [name, amount] : entry.resources) {
      if (amount != Quantity() && entry.execution_type == ExecutionType::guaranteed &&
          !table::resource_index().find(view_, name)) {
        warn(entry, "no node has the resource " + quote(name));
      }
    }
    if (entry.name == any_location || is_rack(view_, entry.name)) return;
    const auto node = table::node_index().find(view_, entry.name);
    if (!node) return warn(entry, "the table has no host or rack " + quote(entry.name));
    if (const std::string rack = rack_of(view_, slot_of(view_, node)); !entries.contains(rack)) {
      warn(entry, fmt::format("the host {} is ignored without an entry for its rack {}",
                              quote(entry.name), quote(rack)));
    }
  }

  void warn(const ResourceRequest& entry, std::string_view problem) {
    auto& warnings = checked_.warnings;
    if (warnings.size() == most_warnings) return;
    auto text = fmt::format("priority {}, id {}: {}", entry.priority, entry.id, problem);
    if (std::ranges::count(warnings, text) == 0) warnings.push_back(std::move(text));
  }

  const Snapshot& view_;
  std::string_view app_;
  std::vector<std::string> levels_;
  std::set<std::string> reachable_;  // partitions
  CheckedAsk checked_;
};

}  // namespace

CheckedAsk check_ask(const Snapshot& view, std::string_view app,
                     std::span<const ResourceRequest> entries) {
  check_name("the application's id", app);
  check_limit("entries in an ask", entries.size(), limits::ask_entries);
  return Intake(view, app).run(entries);
}

}  // namespace berth::engine
