#include "change_log.hpp"

#include <unordered_map>

#include "table/index/classes.hpp"
#include "table/index/devices.hpp"
#include "table/records/leases.hpp"

namespace berth::table {
namespace {

constexpr std::size_t allocation_kind = number_of_kind<Allocation>();

// These are the fields of an event about an allocation that is not removed. Rules may be long, so
// only the first event of a version that refers to them has their bytes.
struct LoggedAllocation {
  explicit LoggedAllocation(Decoder& decoder) {
    decoder.take(id, node, lease_expiry, payload, class_key, rules, devices);
  }

  std::string_view id;
  std::string_view node;
  std::optional<Instant> lease_expiry;
  std::string_view payload;
  std::string_view class_key;
  std::string_view rules;
  DeviceIndexes devices;
};

template <std::size_t Number = 0>
Record decode_record(std::size_t kind, Verb verb, Decoder& decoder) {
  if constexpr (Number == std::variant_size_v<Record>) {
    store::throw_damaged("a change is of no known kind");
  } else {
    if (kind != Number) return decode_record<Number + 1>(kind, verb, decoder);
    std::variant_alternative_t<Number, Record> record;
    verb == Verb::remove ? decoder.take(only<part::key>(record)) : decoder.take(record);
    return record;
  }
}

// `rules` holds the rules that the version's earlier events had, by their Ref::word.
Allocation decode_allocation(LoggedAllocation logged,
                             std::unordered_map<std::uint32_t, std::string_view>& rules) {
  const ClassKey key(logged.class_key);
  if (!logged.rules.empty()) rules[key.rules.word] = logged.rules;
  Allocation allocation{.id = std::string(logged.id),
                        .node = std::string(logged.node),
                        .lease_expiry = logged.lease_expiry,
                        .devices = std::move(logged.devices)};
  decode_description(key.facts, rules[key.rules.word], allocation);
  return decode<part::own>(std::move(allocation), logged.payload);
}

}  // namespace

void log_allocation(Transaction& transaction, Verb verb, Ref<AllocationRecord> allocation) {
  if (transaction.events() == nullptr) return;
  Encoder events(*transaction.events());
  const auto copied = [&](store::Stored text) { return Copied{transaction, text}; };
  const Copied id = copied(stored_key(transaction, allocation));
  if (verb == Verb::remove) return events.put(allocation_kind, verb, id);

  const AllocationRecord record = transaction.get(allocation);
  const auto rules = rules_of(transaction, record.membership.of);
  store::Stored new_rules{};
  if (rules && transaction.get(rules[&RulesRecord::logged_in]) != transaction.lineage()) {
    transaction.set(rules[&RulesRecord::logged_in], transaction.lineage());
    new_rules = stored_key(transaction, rules);
  }
  events.put(allocation_kind, verb, id, copied(stored_key(transaction, record.node)),
             lease_expiry(transaction, allocation), copied(stored_payload(transaction, allocation)),
             copied(stored_key(transaction, record.membership.of)), copied(new_rules),
             held_devices(transaction, allocation));
}

std::vector<Change> decode_changes(std::string_view events) {
  std::vector<Change> changes;
  std::unordered_map<std::uint32_t, std::string_view> rules;
  for (Decoder decoder(events); !decoder.done();) {
    const auto kind = decoder.next<std::size_t>();
    const auto verb = decoder.next<Verb>();
    const bool is_stored_form = kind == allocation_kind && verb != Verb::remove;
    changes.push_back({is_stored_form ? decode_allocation(LoggedAllocation(decoder), rules)
                                      : decode_record(kind, verb, decoder),
                       verb});
  }
  return changes;
}

std::vector<std::string> released_ids(std::string_view events) {
  std::vector<std::string> ids;
  for (Decoder decoder(events); !decoder.done();) {
    const auto kind = decoder.next<std::size_t>();
    const auto verb = decoder.next<Verb>();
    if (kind != allocation_kind) {
      decode_record(kind, verb, decoder);
    } else if (verb == Verb::remove) {
      ids.push_back(decoder.next<std::string>());
    } else {
      std::ignore = LoggedAllocation(decoder);
    }
  }
  return ids;
}

}  // namespace berth::table
