#include "mapper.hpp"

#include "names.hpp"
#include "queues/rules.hpp"
#include "table/records/apps.hpp"

namespace berth::engine {
namespace {

std::vector<PartitionAccess> access_below(const queues::SubtreeSettings& settings) {
  auto levels = transformed(settings.below, [](const auto& level) { return level.access; });
  while (levels.size() > 1 && levels.back() == levels[levels.size() - 2]) levels.pop_back();
  return levels;
}

// Lists only the queues that differ from what their parent gives, which in most trees is none.
std::vector<table::AccessEntry> access_entries(const queues::QueueTree& tree) {
  std::vector<table::AccessEntry> entries;
  for (const auto& [path, settings] : tree.settings()) {
    const auto parent = tree.settings().find(queues::parent_of(path));
    const auto implied = parent == tree.settings().end() ? std::vector<PartitionAccess>(1)
                                                         : access_below(parent->second);
    auto below = access_below(settings);
    if (implied == std::vector{settings.own.access} && implied == below) continue;
    entries.push_back({path, settings.own.access, std::move(below)});
  }
  return entries;
}

// Declaring an application again, say to change its tags, does not move it.
bool keeps_queue(const Application& before, const Application& now) {
  return before.mapped && before.user == now.user && before.groups == now.groups &&
         before.name == now.name && (now.queue.empty() || now.queue == before.queue);
}

}  // namespace

QueueChange::QueueChange(QueueState state) : state_(std::move(state)) {
  for (const auto& path : state_.created) {
    if (!path.starts_with("root."))
      refuse("the created queue " + quote(path) + " must be a full path, from 'root.'");
  }
  if (state_.config.empty() && !state_.rules && !state_.created.empty()) return;
  queues::Config config = queues::read_config_to_store({state_.config, state_.rules});
  state_.config = std::move(config.text.config);
  state_.rules = std::move(config.text.rules);
  access_ = access_entries(config.tree);
  sizes_ = std::move(config.sizes);
}

void QueueChange::apply(store::Transaction& transaction) const {
  if (!state_.config.empty()) {
    table::put_queue_rules(transaction, state_.config, state_.rules, access_, sizes_);
  } else if (table::queue_rules_stamp(transaction) == 0) {
    refuse("the table has no queue rules to add created queues to", ErrorCode::not_found);
  }
  for (const auto& path : state_.created) table::add_created_queue(transaction, path);
}

std::optional<std::string> QueueMapper::admit(store::Transaction& transaction,
                                              Application& application) {
  if (application.mapped || table::queue_rules_stamp(transaction) == 0) return std::nullopt;
  // Bad input is an error, whatever the rules would make of it.
  check_name("the application's id", application.id);
  table::normalise_app(application);
  const auto record = table::app_index().find(transaction, application.id);
  const Application before = record ? table::read_app(transaction, record) : Application{};
  if (keeps_queue(before, application)) {
    application.queue = before.queue;
  } else {
    catch_up(transaction);
    QueueResolution result = queues::resolve(*config_, application, queues::Trace::off);
    if (result.rejection) return std::move(result.rejection);
    if (result.creates) table::add_created_queue(transaction, result.queue);
    application.queue = std::move(result.queue);
  }
  application.mapped = true;
  return std::nullopt;
}

void QueueMapper::catch_up(const store::Snapshot& view) {
  // The stamp is zero meanwhile, so that an exception leaves nothing half done in use.
  const std::uint64_t stamp = table::queue_rules_stamp(view);
  if (std::exchange(rules_stamp_, 0) != stamp) {
    const QueueState stored = table::queue_rules(view);
    config_ = std::make_shared<queues::Config>(
        queues::read_config({stored.config, stored.rules}, queues::Provenance::stored));
    created_stamp_ = 0;
  }
  const auto created = table::created_queues_since(view, created_stamp_);
  if (created.from_start && created_stamp_ != 0) config_->tree.forget_created();
  // A queue that has no place in the present tree is passed over, by every process alike.
  for (const auto& path : created.paths) config_->tree.create(path);
  created_stamp_ = created.stamp;
  rules_stamp_ = stamp;
}

}  // namespace berth::engine
