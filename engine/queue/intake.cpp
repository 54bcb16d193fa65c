#include "intake.hpp"

#include <fmt/core.h>

#include <set>

#include "locality.hpp"
#include "table/index/resources.hpp"
#include "table/records/leases.hpp"
#include "table/records/policies.hpp"

namespace berth::engine {
namespace {

constexpr std::size_t most_warnings = 20;
// At most this many stored entries are read for the sake of a second warning about the same names.
constexpr std::size_t short_look = 64;
constexpr std::chrono::hours longest_wait(24 * 365 * 100);

// These are one request's entries, by name.
using Entries = std::map<std::string_view, const ResourceRequest*>;

void check_partition(const Snapshot& view, const ResourceRequest& entry) {
  if (!entry.partition || entry.partition->empty()) return;
  const std::string& name = *entry.partition;
  if (entry.name != any_location) refuse("a partition is allowed on the '*' entry only");
  if (table::is_declared_partition(view, name)) return;
  if (name.find("&&") != std::string::npos || name.find("||") != std::string::npos) {
    refuse("a request names one partition, not an expression such as " + quote(name));
  }
  refuse("the partition " + quote(name) + " is not declared", ErrorCode::not_found);
}

// This is a request as an ask will leave it. It may be far larger than the ask, so what is stored
// of it is read only on demand.
class RevisedRequest {
 public:
  RevisedRequest(const Snapshot& view, std::string key, const Entries& changes)
      : view_(view), key_(std::move(key)), changes_(changes) {}

  [[nodiscard]] bool has(std::string_view name) const {
    const auto change = changes_.find(name);
    if (change != changes_.end()) return change->second->count > 0;
    return static_cast<bool>(table::find_ask(view_, key_, name));
  }

  // Returns whether the entry names a host that the table lacks, or one whose rack has no entry.
  [[nodiscard]] bool ignores(const ResourceRequest& entry) const {
    return entry.count > 0 && names_a_host(entry) && !allows_a_node(entry);
  }

  // Returns false only if that is certain after reading at most `most_read` stored entries.
  [[nodiscard]] bool may_allow_a_node(std::size_t most_read) const {
    const auto allows = [&](const auto& change) { return allows_a_node(*change.second); };
    if (std::ranges::any_of(changes_, allows)) return true;
    const auto stays_and_allows_a_node = [&](store::Ref<table::AskRecord> stored) {
      const Ask ask = table::read_entry(view_, stored);
      return !changes_.contains(ask.requests[0].name) && allows_a_node(ask.requests[0]);
    };
    const auto any = table::find_ask(view_, key_, any_location);
    if (any && stays_and_allows_a_node(any)) return true;
    const auto request = table::request_index().find(view_, key_);
    if (!request) return false;
    const auto stored = table::entries_of(request);
    for (auto entry = stored.first(view_); entry; entry = stored.next(view_, entry)) {
      if (most_read-- == 0 || stays_and_allows_a_node(entry)) return true;
    }
    return false;
  }

 private:
  [[nodiscard]] bool names_a_host(const ResourceRequest& entry) const {
    return entry.name != any_location && !is_rack(view_, entry.name);
  }

  [[nodiscard]] bool allows_a_node(const ResourceRequest& entry) const {
    if (entry.count == 0) return false;
    if (!names_a_host(entry)) return entry.relax_locality;
    const auto node = table::node_index().find(view_, entry.name);
    return node && has(rack_of(view_, slot_of(view_, node)));
  }

  const Snapshot& view_;
  std::string key_;
  const Entries& changes_;
};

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
    if (entry.asked && *entry.asked > table::current_instant() + longest_wait) {
      refuse("it cannot have been asked for more than a hundred years from now");
    }
    if (entry.execution_type > ExecutionType::opportunistic) refuse("unknown execution type");
    table::check_resources(entry.resources);
    check_partition(view_, entry);
    if (entry.count > 0 && entry.partition && reachable_.insert(*entry.partition).second) {
      // Merging refuses a partition that the application's queue may not use.
      Cache cache;
      Query({.app = std::string(app_), .partition = entry.partition}, cache).refresh(view_);
    }
    Request tolerant{.tolerations = std::move(entry.tolerations)};
    normalise(tolerant);
    entry.tolerations = std::move(tolerant.tolerations);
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
    const auto is_removed = [](const auto& change) { return change.second->count == 0; };
    if (std::ranges::all_of(changes, is_removed)) return;
    const ResourceRequest& sample = *changes.begin()->second;
    const RevisedRequest request(view_, table::request_key(app_, sample.priority, sample.id),
                                 changes);
    if (!request.has(any_location)) {
      return warn(sample, "it has no '*' entry, so nothing will be granted");
    }
    const bool warns_of_a_host = std::ranges::any_of(
        changes, [&](const auto& change) { return request.ignores(*change.second); });
    if (!request.may_allow_a_node(warns_of_a_host ? short_look : SIZE_MAX)) {
      warn(sample, "its locality is strict and allows no node that the table has");
    }
    for (const auto& [name, entry] : changes) {
      if (entry->count > 0) review_entry(*entry, request);
    }
  }

  void review_entry(const ResourceRequest& entry, const RevisedRequest& request) {
    for (const auto& [name, amount] : entry.resources) {
      if (amount != Quantity() && entry.execution_type == ExecutionType::guaranteed &&
          !table::resource_index().find(view_, name)) {
        warn(entry, "no node has the resource " + quote(name));
      }
    }
    if (!request.ignores(entry)) return;
    const auto node = table::node_index().find(view_, entry.name);
    if (!node) return warn(entry, "the table has no host or rack " + quote(entry.name));
    warn(entry, fmt::format("the host {} is ignored without an entry for its rack {}",
                            quote(entry.name), quote(rack_of(view_, slot_of(view_, node)))));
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
  std::set<std::string> reachable_;  // The partitions that have been checked.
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
