// This bulk work declares a level or removes one, a node at a time.

#include "bulk_work.hpp"

#include "names.hpp"
#include "table/index/terms.hpp"
#include "table/index/topology.hpp"
#include "table/log/movements.hpp"
#include "table/records/allocations.hpp"
#include "table/records/asks.hpp"
#include "table/records/nodes.hpp"
#include "table/records/policies.hpp"

namespace berth::table {
namespace {

void normalise_level(Level& level) {
  if (level.name == "label/" + level.label && std::ranges::all_of(level.label, is_word_character)) {
    return check_name("the level's label", level.label);
  }
  check_tag("the level", level.name);
  check_name("the level's label", level.label);
  level.name = lower_case(level.name);
  if (level.name == "node" || level.name == "rack") {
    refuse(quote(level.name) + " is a scope already");
  }
}

bool resume_level(Transaction& transaction) {
  if (transaction.get(paused_work).kind != BulkWork::Kind::build_level) return false;
  swap_paused_work(transaction);
  return true;
}

// Every text of the value is searched, so that a new field cannot be forgotten. A tag or a label
// that is spelled like the scope only keeps it longer.
bool has_word(const auto& value, std::string_view word) {
  bool found = false;
  for_each_text(value, [&](std::string_view rest) {
    while (!found && rest.size() >= word.size()) {
      const std::string_view next(rest.begin(), std::ranges::find_if_not(rest, is_word_character));
      found = next == word;
      rest.remove_prefix(std::min(next.size() + 1, rest.size()));
    }
  });
  return found;
}

// A level stays in the table while a rule names it. Stored rules name a scope as text, and writers
// keep no count of them: a level is removed so seldom that the rules can be searched then.
bool is_scope_named(const Snapshot& view, std::string_view scope) {
  const auto in_rules = [&](Ref<RulesRecord> record) {
    const std::string bytes = key_of(view, record);
    if (bytes.find(scope) == std::string::npos) return false;
    Allocation rules;
    decode_description({}, bytes, rules);
    return has_word(rules, scope);
  };
  const auto in_job = [&](Ref<JobRecord> job) {
    return is_submitted(view, job) && has_word(read_job(view, job), scope);
  };
  const auto is_within = [&](Ref<AllocationRecord> container) {
    return read_payload(view, container).within == scope;
  };
  return std::ranges::any_of(rules_index().all(view), in_rules) ||
         has_word(all_constraints(view), scope) ||
         has_word(all_asks(view, {}, Times::left_out), scope) ||
         std::ranges::any_of(job_index().all(view), in_job) ||
         std::ranges::any_of(allocation_index().all(view), is_within);
}

// Plans, censuses and a decision that awaits its commit all know a scope by its number.
void announce_levels(Transaction& transaction) {
  transaction.set(root[&Root::levels_stamp], transaction.unique_number());
  note_policy_change(transaction, every_request);
  note_movement(transaction, Movement::upheaval);
}

// Gives the level the first scope that is vacant.
void stage_level(Transaction& transaction, const Level& level) {
  Scope scope = first_level;
  while (is_in_force(transaction, scope)) ++scope;
  const bool is_one_more = scope == scopes_to_leave(transaction);
  transaction.set(root[&Root::staged_scope], scope);
  assign(transaction, scope_record(scope)[&ScopeRecord::name], level.name);
  assign(transaction, scope_record(scope)[&ScopeRecord::label], level.label);
  if (!is_one_more) return;
  for (const auto of : class_index().all(transaction))
    require_removable(transaction, transaction.get(of).terms, scopes_to_leave(transaction));
}

// Throws unless leave_level would fit in the journal. The factor of 2 leaves room for the domain
// and the step's start.
void require_can_leave(const Transaction& transaction, const Tally& own,
                       const TermTally& of_containers) {
  require_removable(transaction, own.size() + of_containers.size(), 2);
}

void enter_level(Transaction& transaction, Ref<NodeRecord> node, Scope scope) {
  const Node value = read_node(transaction, node);
  const Index domain = open_domain(transaction, scope, value);
  if (domain == nowhere) return;
  const Tally own = own_tally(value);
  const TermTally of_containers = term_tally(transaction, node);
  require_can_leave(transaction, own, of_containers);  // The level may have to be undone.
  if (scope >= usual_scopes)
    require_removable(transaction, own.size(), scopes_to_leave(transaction));
  join_domain(transaction, scope, domain, slot_of(transaction, node));
  add_tally(transaction, own, only_in(scope, domain));
  add_tally(transaction, of_containers, only_in(scope, domain), 1);
  transaction.set(node[&NodeRecord::location][scope], domain);
}

void leave_level(Transaction& transaction, Ref<NodeRecord> node, Scope scope) {
  const Index domain = transaction.get(node[&NodeRecord::location][scope]);
  if (domain == nowhere) return;
  add_tally(transaction, term_tally(transaction, node), only_in(scope, domain), -1);
  remove_tally(transaction, own_tally(read_node(transaction, node)), only_in(scope, domain));
  leave_domain(transaction, scope, domain, slot_of(transaction, node));
  transaction.set(node[&NodeRecord::location][scope], nowhere);
}

}  // namespace

void start_level(Transaction& transaction, Level level) {
  normalise_level(level);
  if (resume_level(transaction)) return;
  const auto declared = levels(transaction);
  if (const auto same = std::ranges::find(declared, level.name, &Level::name);
      same != declared.end()) {
    if (canonical_key(same->label) == canonical_key(level.label)) return;
    throw Error(ErrorCode::conflict, "level " + quote(level.name) + " is declared on the label " +
                                         quote(same->label) +
                                         ", and cannot be changed: declare it under another name, "
                                         "or apply a corrected dump to a new table");
  }
  const bool by_label = is_label_scope(level.name);
  const auto alike = std::ranges::count(
      declared, by_label, [](const Level& each) { return is_label_scope(each.name); });
  check_limit(by_label ? "label scopes" : "levels", alike + 1,
              by_label ? limits::label_scopes : limits::levels);
  stage_level(transaction, level);
  transaction.set(bulk_work, {.kind = BulkWork::Kind::build_level});
}

void start_removing_level(Transaction& transaction, std::string_view name) {
  if (!is_label_scope(name)) refuse(quote(name) + " is not a label scope, so it stays");
  if (resume_level(transaction)) return;
  Scope scope = first_level;
  while (scope < scope_count(transaction) && level_at(transaction, scope).name != name) ++scope;
  if (!is_in_force(transaction, scope)) return;
  if (is_scope_named(transaction, name)) {
    throw Error(ErrorCode::conflict,
                quote(name) + " is named by a container, a constraint, a request or a job");
  }
  // No step may fail, since there is no way back.
  for (const auto node : node_index().all(transaction)) {
    if (transaction.get(node[&NodeRecord::location][scope]) == nowhere) continue;
    require_can_leave(transaction, own_tally(read_node(transaction, node)),
                      term_tally(transaction, node));
  }
  transaction.set(root[&Root::staged_scope], scope);
  announce_levels(transaction);
  log_removal(transaction, level_at(transaction, scope));
  transaction.set(bulk_work, {.kind = BulkWork::Kind::drop_level,
                              .slot = static_cast<Slot>(extent_of(transaction, node_scope))});
}

void advance_level(Transaction& transaction, Slot slot) {
  const Scope scope = staged_scope(transaction);
  if (slot < extent_of(transaction, node_scope)) {
    if (const auto node = node_at(transaction, slot)) {
      const auto domains = scope_record(scope)[&ScopeRecord::domain_of_slot];
      if (!transaction.get(domains).chunk_of(transaction, slot)) {
        // This is a step of its own: clearing two reused chunks would fill the smallest journal.
        writable(transaction, domains, slot);
        return;
      }
      enter_level(transaction, node, scope);
    }
    return transaction.set(bulk_work[&BulkWork::slot], slot + 1);
  }
  if (scope == scope_count(transaction)) transaction.add(root[&Root::level_count], 1);
  transaction.set(root[&Root::staged_scope], 0);
  announce_levels(transaction);
  transaction.set(root[&Root::declared_at][scope], levels_stamp(transaction));
  log_put(transaction, level_at(transaction, scope));
  transaction.set(bulk_work, {});
}

void retreat_level(Transaction& transaction, Slot slot) {
  const Scope scope = staged_scope(transaction);
  if (slot > 0) {
    if (const auto node = node_at(transaction, slot - 1)) leave_level(transaction, node, scope);
    return transaction.set(bulk_work[&BulkWork::slot], slot - 1);
  }
  const auto vacated = scope_record(scope);
  assign(transaction, vacated[&ScopeRecord::name], {});
  assign(transaction, vacated[&ScopeRecord::label], {});
  clear(transaction, vacated[&ScopeRecord::domains]);
  clear(transaction, vacated[&ScopeRecord::domain_of_slot]);
  clear(transaction, vacated[&ScopeRecord::spare_indexes]);
  transaction.set(vacated[&ScopeRecord::extent], 0);
  transaction.set(root[&Root::staged_scope], 0);
  transaction.set(bulk_work, {});
}

}  // namespace berth::table
