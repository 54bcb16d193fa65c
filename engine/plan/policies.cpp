#include "policies.hpp"

#include "constraint/expression_parser.hpp"
#include "table/index/columns.hpp"
#include "table/index/terms.hpp"
#include "table/index/topology.hpp"
#include "table/records/apps.hpp"
#include "table/records/policies.hpp"
#include "table/records/queues.hpp"

namespace berth::engine {

std::string_view owner_of(const Request& request) {
  return request.app.empty() ? std::string_view("default") : request.app;
}

table::Newcomer newcomer_for(const Request& request, const Policies& policies) {
  return {.app = owner_of(request),
          .app_tags = policies.app_tags,
          .tags = request.tags,
          .labels = request.labels};
}

std::vector<std::string> level_names(const store::Snapshot& view) {
  std::vector<std::string> names;
  for (table::Scope scope = table::first_level; scope < table::scope_count(view); ++scope) {
    const auto name = view.get(table::scope_record(scope)[&table::ScopeRecord::name]);
    names.push_back(table::is_in_force(view, scope) ? view.text(name) : std::string());
  }
  return names;
}

std::string scope_name(const store::Snapshot& view, std::string_view text) {
  return constraint::parse_scope(text, {.levels = level_names(view)});
}

Policies policies_for(const store::Snapshot& view, const Request& request,
                      std::vector<table::PolicySubject>& subjects) {
  static const store::HashedKey partitioned(column_key(table::ColumnKind::partitioned));
  static const store::HashedKey barring(column_key(table::ColumnKind::tainted, table::barring));
  static const store::HashedKey deterring(column_key(table::ColumnKind::tainted, table::deterring));
  constexpr std::size_t usual_subjects = 16;
  subjects.reserve(usual_subjects);
  const store::Key app(owner_of(request));
  const auto has_column = [&](const store::HashedKey& key) {
    return static_cast<bool>(table::column_index().find(view, key.get()));
  };
  Policies policies{.levels = level_names(view),
                    .partitions = table::all_partitions(view),
                    .has_partition = has_column(partitioned),
                    .has_barring_taint = has_column(barring),
                    .has_deterring_taint = has_column(deterring)};
  subjects.insert(subjects.end(), {table::every_request, table::policy_subject(app)});
  policies.constraints = table::constraints_for(view, owner_of(request), request.tags, subjects);

  const auto record = table::app_index().find(view, app);
  policies.app_tags = table::app_tags(view, record);
  if (record && table::queue_rules_stamp(view) != 0) {
    policies.queue = table::read_app(view, record).queue;
    policies.access = table::queue_access(view, policies.queue);
  }

  const table::Newcomer newcomer = newcomer_for(request, policies);
  const auto shelves = guard_shelves(newcomer);
  for (const store::Key shelf : shelves) subjects.push_back(table::policy_subject(shelf));
  policies.guards = guards_against(view, newcomer, shelves);
  return policies;
}

}  // namespace berth::engine
