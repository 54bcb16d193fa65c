// This is all of the mirror but its pods.

#include "mirror.hpp"

#include <fmt/core.h>
#include <berth/limits.hpp>

#include "text.hpp"

namespace berth::kube {
namespace {

// The words of a rule include every key that it names, and every tag without its namespace.
void add_words(std::string_view rule, std::set<std::string>& words) {
  while (!rule.empty()) {
    const std::string_view word = rule.substr(0, rule.find_first_of(" \t\r\n,:;()[]=!<>"));
    words.emplace(word);
    words.emplace(word.substr(word.rfind('/') + 1));
    rule.remove_prefix(std::min(word.size() + 1, rule.size()));
  }
}

void add_words(Request request, std::set<std::string>& words) {
  std::ranges::replace(request.selector, '"', ' ');  // The selector is JSON.
  add_words(request.selector + ' ' + request.expression + ' ' + request.score, words);
  for (const Spread& each : request.spread) add_words(each.tag, words);
  for (const Preference& each : request.prefer) add_words(each.expression, words);
}

Error lack_of_scope(const std::string& key, std::string_view rule = "its rule") {
  return {ErrorCode::limit,
          fmt::format("{} on the topology key {} cannot be checked: the table has no room for "
                      "another label scope, of at most {}",
                      rule, quote(key), limits::label_scopes)};
}

}  // namespace

bool blames_input(const Error& error) {
  const ErrorCode code = error.code();
  return code == ErrorCode::invalid_argument || code == ErrorCode::syntax ||
         code == ErrorCode::not_found || code == ErrorCode::limit;
}

std::vector<Level> read_levels(const std::vector<std::string>& pairs) {
  return transformed(pairs, [](const std::string& pair) {
    const std::size_t equals = pair.find('=');
    if (equals == std::string::npos) refuse("--level " + quote(pair) + " is not NAME=LABEL");
    return Level{.name = pair.substr(0, equals), .label = pair.substr(equals + 1)};
  });
}

void declare_levels(const Table& table, std::vector<Level> levels) {
  if (levels.empty() && table.levels().items.empty()) {
    levels.push_back({.name = "zone", .label = "topology.kubernetes.io/zone"});
  }
  for (const Level& level : levels) Producer(table).put_level(level);
}

Mirror::Mirror(Table table, MirrorOptions options)
    : table_(std::move(table)), producer_(table_), options_(std::move(options)) {
  read_scopes();
}

// ---- Nodes

void Mirror::put(const NodeObject& node) {
  const std::scoped_lock lock(mutex_);
  const auto known = table_.node(node.name);
  simdjson::dom::parser parser;
  const JsonValue object = JsonValue::parse(parser, node.json);
  NodeUpdate update;
  try {
    update = inventory::read_kubernetes_node(node.json,
                                             {.rack_label = options_.rack_label, .clamp = true});
    // A rack that came from the label goes with it. One from a topology file stays.
    if (!update.rack && known && known->node.labels.contains(options_.rack_label))
      update.rack.emplace();
    if (update.capacity) round_up(*update.capacity);
    update.labels->emplace(node_name_label, node.name);
    add_score_inputs(object, update);
    if (update.capacity) {
      claims_.devices.set_loans(node.name, claims_.devices.lend(*update.capacity));
      for (const JsonValue& each : object["status"]["declaredFeatures"].items())
        (*update.capacity)[feature_prefix + each.string()] = Quantity("1M");  // No node runs out.
    }
    producer_.update_node(update);
    abridged_nodes_.erase(node.name);
  } catch (const Error& error) {
    const bool is_malformed = !node.is_stored && error.code() != ErrorCode::limit;
    if (!blames_input(error) || (is_malformed && options_.mode == ReadMode::manifest)) throw;
    options_.log(fmt::format("cannot mirror node {} whole, so it takes no new pod: {}", node.name,
                             error.what()));
    ContainerLabels& labels = abridged_nodes_[node.name] = {};
    for (const JsonValue& each : object["metadata"]["labels"].members())
      labels.emplace(each.name(), each.scalar());
    update.labels.emplace(labels.begin(), labels.end());
    put_abridged(node.name);
  }
  if (!update.labels->contains(options_.rack_label)) warn_of_racks(node.name);
  count_labels(node.name, *update.labels);
  if (!known) {
    for (const Replica* pod : pods_by_node_[node.name]) outdated_pods_.insert(pod->id);
  }
  record_outdated();
}

// The node stays in the table, since the pods that run there count in its rack and its zone.
void Mirror::put_abridged(const std::string& node) {
  const ContainerLabels& all = abridged_nodes_.at(node);
  const ContainerLabels kept = only_named(all);
  NodeUpdate update{.name = node,
                    .labels = Labels(kept.begin(), kept.end()),
                    .capacity = Resources(),
                    .schedulable = false,
                    .taints = std::vector<Taint>()};
  if (const std::string* rack = find_in(all, options_.rack_label)) update.rack = *rack;
  producer_.update_node(update);
}

void Mirror::lend_capacity() {
  std::set<std::string> backed;
  for (const auto& [name, each] : cluster_.objects.all<DeviceClass>()) {
    if (!each.extended_resource.empty()) backed.insert(each.extended_resource);
  }
  if (backed_ == backed) return;
  backed_.reset();
  for (NodeState& state : table_.nodes().items) {
    Node& node = state.node;
    if (!cluster_.nodes.contains(node.name)) continue;
    for (const auto& resource : claims_.devices.loans_of(node.name)) node.capacity.erase(resource);
    auto lent = claims_.devices.lend(node.capacity);
    producer_.update_node({.name = node.name, .capacity = node.capacity});
    claims_.devices.set_loans(node.name, std::move(lent));
  }
  backed_ = std::move(backed);
}

// A saved cluster is warned of only where a pod speaks of racks.
void Mirror::warn_of_racks(const std::string& node) {
  if (has_warned_of_racks_ || options_.mode == ReadMode::manifest) return;
  if (table_.node(node)->node.rack != "/default-rack") return;
  has_warned_of_racks_ = true;
  options_.log(
      fmt::format("warning: node {} has no label {}. All such nodes form one rack, /default-rack: "
                  "see --rack-label",
                  node, options_.rack_label));
}

void Mirror::remove(const NodeObject& node) {
  const std::scoped_lock lock(mutex_);
  if (table_.node(node.name)) producer_.remove_node(node.name);
  count_labels(node.name, {});
  cluster_.nodes.erase(node.name);
  claims_.devices.set_loans(node.name, {});
  abridged_nodes_.erase(node.name);
}

void Mirror::replace(std::vector<NodeObject> nodes, Version /*as_of*/) {
  std::unordered_set<std::string> listed;
  for (NodeObject& node : nodes) {
    put(node);
    listed.insert(std::move(node.name));
  }
  for (const NodeState& state : table_.nodes().items) {
    if (!listed.contains(state.node.name)) remove(NodeObject{.name = state.node.name});
  }
}

void Mirror::count_labels(const std::string& node, const Labels& labels) {
  const ContainerLabels before =
      std::exchange(cluster_.nodes[node], ContainerLabels(labels.begin(), labels.end()));
  const std::size_t keys = cluster_.node_labels.size();
  for (const auto& [key, value] : labels) ++cluster_.node_labels[key][value];
  const bool has_new_key = cluster_.node_labels.size() > keys;
  for (const auto& [key, value] : before) {
    ClusterFacts::NodeCounts& values = cluster_.node_labels[key];
    if (--values[value] == 0) values.erase(value);
    if (values.empty()) cluster_.node_labels.erase(key);
  }
  if (has_new_key) outdated_pods_.merge(pods_awaiting_keys_);
}

// ---- Budgets

void Mirror::put(const DisruptionBudget& budget) {
  const std::scoped_lock lock(mutex_);
  put_budget(budget.key(), budget);
}

void Mirror::remove(const DisruptionBudget& budget) {
  const std::scoped_lock lock(mutex_);
  put_budget(budget.key(), {});
}

void Mirror::replace(const std::vector<DisruptionBudget>& budgets, Version /*as_of*/) {
  const std::scoped_lock lock(mutex_);
  std::set<std::string> stale;
  const std::string_view prefix = budget_prefix;
  for (const BudgetState& each : table_.budgets().items) {
    if (each.budget.name.starts_with(prefix)) stale.insert(each.budget.name.substr(prefix.size()));
  }
  for (const DisruptionBudget& budget : budgets) {
    stale.erase(budget.key());
    put_budget(budget.key(), budget);
  }
  for (const auto& key : stale) put_budget(key, {});
}

// An empty budget selects no pod, and so is removed.
void Mirror::put_budget(const std::string& key, const DisruptionBudget& budget) {
  const auto translated = translate(budget);
  try {
    translated ? producer_.put_budget(*translated) : producer_.remove_budget(budget_prefix + key);
  } catch (const Error& error) {
    if (!blames_input(error)) throw;
    options_.log(fmt::format("cannot mirror the disruption budget {}: {}", key, error.what()));
  }
  std::set<std::string> pods;  // The budget listed these before, or does now.
  std::erase_if(cluster_.disrupted_pods, [&](const auto& entry) {
    return entry.second == key && pods.insert(entry.first).second;
  });
  for (const auto& name : budget.disrupted)
    cluster_.disrupted_pods.emplace(*pods.insert(PodName{budget.space, name}.text()).first, key);
  for (const auto& pod : pods) {
    for (const auto& [id, known] : with_prefix(pods_, fmt::format("{}{}/", pod_id_prefix, pod)))
      outdated_pods_.insert(id);
  }
  record_outdated();
}

// ---- Translating

Gang Mirror::gang_of(const PodFacts& pod) const {
  if (pod.gang.name.empty()) return {};
  const std::scoped_lock lock(mutex_);
  return kube::gang_of(pod, cluster_);
}

Translation Mirror::translation_of(const Pod& pod, bool gang_has_started) {
  const std::scoped_lock lock(mutex_);
  read_scopes();
  require_checkable(pod);
  Translation translation = with_scopes([&] {
    Translation made = translate(pod, cluster_, true);
    keep_within(pod, cluster_, gang_has_started, made);
    add_score(pod, cluster_, made);
    return made;
  });
  if (!translation.unchecked_keys.empty()) throw lack_of_scope(*translation.unchecked_keys.begin());
  if (translation.obstacle.empty()) translation.obstacle = claims_.obstacle(pod);
  return translation;
}

// ---- Scopes

// Any process may free a label scope. Returns whether they have changed.
bool Mirror::read_scopes() {
  const auto before = std::exchange(cluster_.scopes, {});
  for (const Level& level : table_.levels().items) cluster_.scopes.emplace(level.label, level.name);
  return cluster_.scopes != before;
}

// The table knows which scopes are in use, also by other schedulers, and refuses to free those.
bool Mirror::free_a_scope(const std::vector<std::string>& needed_keys) {
  for (const auto& [name, key] : table_.levels().items) {
    if (name != "label/" + key || std::ranges::count(needed_keys, key) > 0) continue;
    try {
      producer_.remove_level(name);
      return true;
    } catch (const Error& error) {
      if (error.code() != ErrorCode::conflict && !blames_input(error)) throw;
    }
  }
  return false;
}

// A scope stays until its place is needed, since a workload that has gone is likely to come back.
// Preferences leave a third of the places for the rules that must hold.
void Mirror::declare_scope(const std::string& key, const Translation& translation) {
  const auto is_label_scope = [](const Level& each) { return each.name.starts_with("label/"); };
  const std::size_t declared = std::ranges::count_if(table_.levels().items, is_label_scope);
  const std::size_t reserved =
      translation.unchecked_keys.contains(key) ? 0 : limits::label_scopes / 3;
  if (declared + reserved >= limits::label_scopes && !free_a_scope(translation.keys)) return;
  try {
    producer_.put_level({.name = "label/" + key, .label = key});
  } catch (const Error& error) {
    if (!blames_input(error)) throw;
  }
}

// The first translation says which scopes are needed.
Translation Mirror::with_scopes(const std::function<Translation()>& translate) {
  Translation first = translate();
  const auto has_scope = [this](const std::string& key) { return cluster_.scopes.contains(key); };
  if (std::ranges::all_of(first.keys, has_scope)) return first;
  for (const std::string& key : first.keys) {
    if (!has_scope(key)) declare_scope(key, first);
  }
  read_scopes();
  return translate();
}

// A running pod's anti-affinity that the table lacks keeps every pod that it selects waiting. Each
// such pod has the rule tried again, since a scope may have come free.
void Mirror::require_checkable(const Pod& newcomer) {
  const auto key_against = [&](const Replica& pod) -> const std::string* {
    const auto& keys = at_or_empty(unchecked_keys_, pod.id);
    for (const AffinityTerm& term : pod.shared->rules.anti_affinity) {
      if (keys.contains(term.key) && at_or_empty(cluster_.nodes, pod.node).contains(term.key) &&
          selects(term, pod.shared->space, newcomer, cluster_))
        return &term.key;
    }
    return nullptr;
  };
  for (const auto& entry : std::map(unchecked_keys_)) {
    const Replica& pod = pods_.at(entry.first);
    if (key_against(pod) != nullptr) outdated_pods_.insert(pod.id);
    record_outdated();
    if (const std::string* key = key_against(pod))
      throw lack_of_scope(*key, "the anti-affinity of " + PodName::of(pod.id).text());
  }
}

// ---- What is abridged

// `room` is how many more may be kept.
bool Mirror::hide_unless_named(const std::string& word, std::size_t& room) {
  if (room > 0 && named_.contains(word)) {
    --room;
    return false;
  }
  hidden_.insert(word);
  return true;
}

ContainerLabels Mirror::only_named(ContainerLabels labels) {
  std::size_t room = limits::container_labels;
  std::erase_if(labels, [&](const auto& each) { return hide_unless_named(each.first, room); });
  return labels;
}

// If the table throws, what was hidden may still be.
void Mirror::abridge_again() {
  std::set<std::string> hidden_before = std::exchange(hidden_, {});
  outdated_pods_.insert(abridged_pods_.begin(), abridged_pods_.end());
  try {
    for (const auto& [node, labels] : abridged_nodes_) put_abridged(node);
    record_outdated();
  } catch (const Error&) {
    hidden_.merge(hidden_before);
    throw;
  }
}

void Mirror::expose_to(std::span<const PreparedRequest> requests) {
  const std::scoped_lock lock(mutex_);
  record_outdated();
  if (abridged_pods_.empty() && abridged_nodes_.empty()) return;
  std::set<std::string> needed{gang_label, terminating_label};
  for (const PreparedRequest& each : requests) add_words(each.request(), needed);
  for (const auto& [label, scope] : cluster_.scopes) needed.insert(label);
  for (const Constraint& each : table_.constraints().items) add_words(each.expression, needed);
  std::set<std::string> wanted = needed;
  for (const BudgetState& each : table_.budgets().items) add_words(each.budget.target, wanted);
  const auto is_hidden = [this](const std::string& word) { return hidden_.contains(word); };
  // What budgets and earlier requests name is kept too, unless that leaves no room.
  for (const bool starts_afresh : {false, true}) {
    const auto& words = starts_afresh ? needed : wanted;
    if (std::ranges::none_of(words, is_hidden)) return;
    if (starts_afresh) named_.clear();
    named_.insert(words.begin(), words.end());
    abridge_again();
  }
  if (std::ranges::any_of(needed, is_hidden)) {
    throw Error(ErrorCode::limit,
                "its rules name more labels or tags of one pod or node than a table can hold");
  }
}

}  // namespace berth::kube
