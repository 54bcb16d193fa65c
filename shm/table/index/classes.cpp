#include "classes.hpp"

#include "columns.hpp"
#include "devices.hpp"
#include "resources.hpp"
#include "table/codec.hpp"
#include "table/log/movements.hpp"
#include "table/log/signals.hpp"
#include "table/records/allowances.hpp"
#include "table/records/apps.hpp"
#include "terms.hpp"
#include "topology.hpp"

namespace berth::table {
namespace {

// Each thread reuses these buffers, so that opening a class allocates nothing.
struct Scratch {
  std::string key;
  std::string links;
  std::vector<Ref<TermRecord>> terms;
  ClassParts parts;
};

// This is not inlined, or the thread-local address would be looked up again for each member.
[[gnu::noinline]] Scratch& this_threads_scratch() {
  thread_local Scratch scratch;
  return scratch;
}

void assign_class_key(std::string& key, Ref<RulesRecord> rules, std::string_view facts) {
  key.assign(reinterpret_cast<const char*>(&rules), sizeof rules).append(facts);
  key.append((0 - key.size()) % store::word_bytes, '\0');
}

// Finds or makes the terms, and prefetches what adding a class to them will touch.
void open_terms(Transaction& transaction, std::span<const store::Key> keys,
                std::vector<Ref<TermRecord>>& terms) {
  terms.clear();
  for (const store::Key key : keys) {
    const auto term = terms.emplace_back(open_term(transaction, key));
    store::bag::prefetch_last(transaction, term[&TermRecord::classes]);
    if (const auto column = transaction.get(term[&TermRecord::column])) {
      transaction.prefetch(column.offset());
    }
  }
}

// The links to terms are left blank: they are made when the class has an address.
void link_resources(Transaction& transaction, const ClassParts& parts, std::string& links) {
  links.assign(parts.terms.size() * sizeof(TermLink), '\0');
  for (const auto& [name, amount] : parts.resources) {
    const ResourceLink link{.resource = use_resource(transaction, name), .thousandths = amount};
    links.append(reinterpret_cast<const char*>(&link), sizeof link);
  }
}

[[gnu::noinline]] Ref<ClassRecord> make_class(Transaction& transaction, store::Key key,
                                              Description description, Scratch& scratch) {
  ClassParts& parts = scratch.parts;
  parts.read(description);
  require_removable(transaction, parts.terms.size(), scopes_to_leave(transaction));
  std::uint32_t signature = 0;
  for (const store::Key term : parts.terms) {
    term_index().prefetch_record(transaction, term);
    signature |= signature_of(term);
  }

  ClassRecord record;
  record.app = register_app(transaction, parts.app);
  record.terms = static_cast<std::uint16_t>(parts.terms.size());
  record.resources = static_cast<std::uint16_t>(parts.resources.size());
  open_terms(transaction, parts.terms, scratch.terms);
  link_resources(transaction, parts, scratch.links);
  const auto made = class_index().insert(transaction, key, record, scratch.links);
  if (const auto rules = ClassKey(key.text).rules) transaction.add(rules[&RulesRecord::users], 1);

  const ClassLinks links(made, transaction.get(made));
  for (std::size_t i = 0; i < scratch.terms.size(); ++i) {
    const auto term = scratch.terms[i];
    const Posting posting{.holder = made, .signature = signature};
    transaction.set(links.terms + i,
                    {term, store::bag::push(transaction, term[&TermRecord::classes], posting)});
  }
  return made;
}

void prefetch_erasure(const Snapshot& view, Ref<ClassRecord> erased) {
  view.prefetch(rules_of(view, erased).offset(), sizeof(RulesRecord));
  class_index().prefetch_bucket(view, {{}, hash_of(view, erased)});
  for_each_term(view, erased, [&](TermLink link) {
    view.prefetch(link.posting.offset());
    store::bag::prefetch_last(view, link.term[&TermRecord::classes]);
  });
}

// The last class of each term's list takes the place of the one that goes.
void prefetch_successors(const Snapshot& view, Ref<ClassRecord> erased) {
  for_each_term(view, erased, [&](TermLink link) {
    const auto classes = link.term[&TermRecord::classes];
    const Posting last = view.get(store::bag::last(classes, view.get(classes[&Bag<Posting>::end])));
    if (last.holder != erased) view.prefetch(last.holder.offset(), 3 * store::cache_line_bytes);
  });
}

void erase_class(Transaction& transaction, Ref<ClassRecord> erased) {
  const auto rules = rules_of(transaction, erased);
  if (rules) rules_index().prefetch_bucket(transaction, {{}, hash_of(transaction, rules)});
  prefetch_successors(transaction, erased);
  if (rules && transaction.add(rules[&RulesRecord::users], -1) == 0) {
    rules_index().erase(transaction, rules);
  }
  for_each_term(transaction, erased, [&](TermLink link) { unpost_class(transaction, link); });
  // Resources go after the terms, since freeing one may fill the journal up to half.
  for_each_resource(transaction, erased,
                    [&](ResourceLink link) { stop_using(transaction, link.resource); });
  class_index().erase(transaction, erased);
}

void count_member(Transaction& transaction, Ref<ClassRecord> of, const Location& location,
                  int sign) {
  const std::uint32_t broad = broad_from(transaction);
  for_each_term(transaction, of, [&](TermLink link) {
    count_in_term(transaction, link.term, location, sign, broad);
  });
  for_each_resource(transaction, of, [&](ResourceLink link) {
    add_free(transaction, link.resource, location[node_scope], -sign * link.thousandths);
  });
  if (has_counting_quotas(transaction)) charge_quotas(transaction, of, sign);
  if (counts_shares(transaction)) charge_queues(transaction, of, sign);
  if (!newest_requests().first(transaction)) return;  // Nobody listens for signals.
  for_each_signal_subject(transaction, of, [&](std::uint32_t subject) {
    send_signal(transaction, sign > 0 ? rise_of(subject) : fall_of(subject));
  });
  if (sign < 0) send_signal(transaction, release_on(location[node_scope]));
}

}  // namespace

void ClassParts::read(Description description) {
  terms_.clear();
  const auto add = [&](TermKind kind, auto... pieces) { terms_.add(mark_of(kind), pieces...); };
  Decoder facts(description.facts);
  facts.next<std::int32_t>();  // the precedence
  add(TermKind::any);
  add(TermKind::app, app = facts.next<std::string_view>());
  for (auto left = facts.next<std::size_t>(); left > 0; --left) {
    add(TermKind::tag, facts.next<std::string_view>());
  }
  resources.clear();
  for (auto left = facts.next<std::size_t>(); left > 0; --left) {
    auto& [name, amount] = resources.emplace_back();
    facts.take(name, amount);
  }
  for (auto left = facts.next<std::size_t>(); left > 0; --left) {
    const auto key = facts.next<std::string_view>();
    add(TermKind::label, key, nul, facts.next<std::string_view>());
  }
  Decoder rules(description.rules.bytes);
  for (auto left = rules.done() ? 0 : rules.next<std::size_t>(); left > 0; --left) {
    terms_.add(rules.next<std::string_view>());
  }
  terms = terms_.keys();
}

ClassKey::ClassKey(std::string_view key) {
  if (key.size() < sizeof rules) store::throw_damaged("a class has no description");
  std::memcpy(&rules.word, key.data(), sizeof rules);
  facts = key.substr(sizeof rules);
}

// The hash does not depend on where the rules are stored, so it is known before the table is read.
std::uint32_t class_hash(Description description) {
  return store::Key(description.facts).hash ^ description.rules.hash;
}

Ref<ClassRecord> find_class(const Snapshot& view, Description description) {
  const auto& [bytes, rules_hash] = description.rules;
  const auto rules =
      bytes.empty() ? Ref<RulesRecord>{} : rules_index().find(view, {bytes, rules_hash});
  if (!bytes.empty() && !rules) return {};
  std::string& key = this_threads_scratch().key;
  assign_class_key(key, rules, description.facts);
  return class_index().find(view, {key, class_hash(description)});
}

Ref<ClassRecord> open_class(Transaction& transaction, Description description, std::uint32_t hash) {
  Ref<RulesRecord> rules;
  if (const auto& [bytes, rules_hash] = description.rules; !bytes.empty()) {
    rules = rules_index().find_or_insert(transaction, {bytes, rules_hash});
  }
  Scratch& scratch = this_threads_scratch();
  assign_class_key(scratch.key, rules, description.facts);
  const store::Key key(scratch.key, hash);
  const auto found = class_index().find(transaction, key);
  return found ? found : make_class(transaction, key, description, scratch);
}

void prefetch_footprint(const Snapshot& view, Ref<ClassRecord> of, const Location& location) {
  store::bag::prefetch_last(view, of[&ClassRecord::members]);
  for_each_term(view, of,
                [&](TermLink link) { view.prefetch(link.term.offset(), sizeof(TermRecord)); });
  for_each_resource(view, of, [&](ResourceLink link) {
    view.get(link.resource[&ResourceRecord::free]).prefetch(view, location[node_scope]);
  });
  for_each_term(view, of, [&](TermLink link) { prefetch_column(view, link.term, location); });
}

void join_class(Transaction& transaction, Ref<AllocationRecord> container, Ref<ClassRecord> joined,
                const DeviceIndexes& devices) {
  const Location location = transaction.get(location_of(transaction, container));
  const Member member{.slot = location[node_scope], .container = container};
  const auto members = joined[&ClassRecord::members];
  const bool is_first = transaction.get(members[&Bag<Member>::end]).size == 0;
  transaction.set(container[&AllocationRecord::membership],
                  {.of = joined, .place = store::bag::push(transaction, members, member)});
  if (is_first) {
    const TermLink link = transaction.get(ClassLinks(joined, transaction.get(joined)).terms);
    note_movement(transaction, Movement::founded, joined, transaction.get(link.posting).signature);
  } else {
    note_movement(transaction, Movement::joined, joined, member.slot);
  }
  count_member(transaction, joined, location, 1);
  if (has_devices(transaction) || !devices.empty()) take_devices(transaction, container, devices);
}

void leave_class(Transaction& transaction, Ref<AllocationRecord> container) {
  const Location location = transaction.get(location_of(transaction, container));
  const auto [left, place] = transaction.get(container[&AllocationRecord::membership]);
  const auto members = left[&ClassRecord::members];
  const auto moved = store::bag::remove(transaction, members, place);
  if (moved) transaction.prefetch(moved->container[&AllocationRecord::membership].offset);
  const bool was_last = transaction.get(members[&Bag<Member>::end]).size == 0;
  if (was_last) prefetch_erasure(transaction, left);
  note_movement(transaction, was_last ? Movement::dissolved : Movement::left, left,
                location[node_scope]);
  count_member(transaction, left, location, -1);
  if (has_devices(transaction)) give_back_devices(transaction, container);
  if (moved) {
    transaction.set(moved->container[&AllocationRecord::membership], {.of = left, .place = place});
  }
  if (was_last) erase_class(transaction, left);
}

Ref<AllocationRecord> make_trial_container(Transaction& draft, Ref<NodeRecord> node) {
  const auto container = Ref<AllocationRecord>::to(allocate(draft, sizeof(AllocationRecord)));
  draft.set(container[&AllocationRecord::entry][&Entry::key_bytes], 0);
  draft.set(container[&AllocationRecord::node], node);
  return container;
}

At<TermLink> link_to(const Snapshot& view, Ref<ClassRecord> of, Ref<TermRecord> term) {
  const ClassRecord record = view.get(of);
  const ClassLinks links(of, record);
  for (std::size_t i = 0; i < record.terms; ++i) {
    if (view.get(links.terms + i).term == term) return links.terms + i;
  }
  store::throw_damaged("a term lists a class that lacks it");
}

std::vector<std::string> read_class(const Snapshot& view, Ref<ClassRecord> of,
                                    Allocation& allocation) {
  const std::string bytes = key_of(view, of);
  const ClassKey key(bytes);
  return decode_description(key.facts, key.rules ? key_of(view, key.rules) : "", allocation);
}

std::int32_t precedence_of(const Snapshot& view, Ref<ClassRecord> of) {
  // A key is at least two words long, and a number of 32 bits takes at most five bytes.
  const auto start = view.get(
      At<std::array<char, 5>>{of.offset() + sizeof(ClassRecord) + sizeof(Ref<RulesRecord>)});
  return Decoder({start.data(), start.size()}).next<std::int32_t>();
}

// Comparing a prefix is enough: each field says where it ends, so no facts are a prefix of others.
bool has_facts(const Snapshot& view, Ref<ClassRecord> of, std::string_view facts) {
  const store::Stored key = stored_key(view, of);
  constexpr std::size_t start = sizeof(Ref<RulesRecord>);
  return start + facts.size() <= key.bytes && view.holds_text(key.offset + start, facts);
}

OwnedDescription description_of(const Snapshot& view, Ref<ClassRecord> of) {
  Allocation allocation;
  const auto guard_keys = read_class(view, of, allocation);
  return {allocation, guard_keys};
}

}  // namespace berth::table
