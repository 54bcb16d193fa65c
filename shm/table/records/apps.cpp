#include "apps.hpp"

#include "allowances.hpp"
#include "jobs.hpp"
#include "names.hpp"
#include "queues.hpp"
#include "table/log/change_log.hpp"
#include "table/log/movements.hpp"
#include "table/log/signals.hpp"

namespace berth::table {

void normalise_app(Application& app) {
  check_limit("groups", app.groups.size(), limits::labels);
  for (const auto& group : app.groups) check_name("a group", group);
  if (!app.user.empty()) check_name("the user", app.user);
  if (!app.name.empty()) check_name("the application's name", app.name);
  if (app.mapped || !app.queue.empty()) check_name("the queue", app.queue);
  app.tags = tag_set("the application tag", std::move(app.tags));
}

Application read_app(const Snapshot& view, Ref<AppRecord> app) {
  return decode(Application{key_of(view, app)}, view.text(app[&AppRecord::details]));
}

bool is_declared(const Snapshot& view, Ref<AppRecord> app) {
  return view.get(app[&AppRecord::details]).size != 0;
}

std::vector<std::string> app_tags(const Snapshot& view, Ref<AppRecord> app) {
  if (!app || !is_declared(view, app)) return {};
  return Decoder(view.text(app[&AppRecord::details])).next<std::vector<std::string>>();
}

void check_admitted(const Snapshot& view, std::string_view id) {
  if (queue_rules_stamp(view) == 0) return;
  if (const auto app = app_index().find(view, id); app && is_declared(view, app)) return;
  throw Error(
      ErrorCode::not_found,
      "application " + quote(id) +
          " is not declared, or was rejected: once queue rules are loaded, `app` must come first");
}

void check_admitted(const Snapshot& view, Ref<AppRecord> app) {
  if (queue_rules_stamp(view) != 0 && !is_declared(view, app))
    check_admitted(view, key_of(view, app));
}

Ref<AppRecord> register_app(Transaction& transaction, std::string_view id) {
  const store::Key key(id);
  if (const auto app = app_index().find(transaction, key)) return app;
  check_name("the application's id", id);
  return app_index().insert(transaction, key);
}

// No count is stored by an application's tags, so a change of them writes as little as any other.
void declare_app(Transaction& transaction, Application application) {
  normalise_app(application);
  const std::string details = encode(only<part::value>(application));
  const auto app = register_app(transaction, application.id);
  if (transaction.text(app[&AppRecord::details]) == details) return;
  const auto tags_before = app_tags(transaction, app);
  charge_quotas(transaction, app, -1);
  assign(transaction, app[&AppRecord::details], details);
  charge_quotas(transaction, app, 1);
  set_queue(transaction, app, application.queue);
  if (allocations_of(app).first(transaction) && app_tags(transaction, app) != tags_before) {
    note_movement(transaction, Movement::upheaval);
    send_signal(transaction, node_changed);
  }
  note_policy_change(transaction, policy_subject(application.id));
  log_put(transaction, application);
}

bool is_idle(const Snapshot& view, Ref<AppRecord> app) {
  const AppRecord record = view.get(app);
  return record.details.size == 0 && !record.first_allocation && !record.first_constraint &&
         !record.first_request && !first_job_of(view, app) &&
         view.get(bulk_work[&BulkWork::app]) != app && view.get(paused_work[&BulkWork::app]) != app;
}

void close_app_if_idle(Transaction& transaction, Ref<AppRecord> app) {
  if (is_idle(transaction, app)) app_index().erase(transaction, app);
}

}  // namespace berth::table
