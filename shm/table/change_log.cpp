#include "change_log.hpp"

#include <unordered_map>

#include "apps.hpp"
#include "asks.hpp"
#include "budgets.hpp"
#include "classes.hpp"
#include "devices.hpp"
#include "leases.hpp"
#include "nodes.hpp"
#include "policies.hpp"
#include "quotas.hpp"

namespace berth::table {
namespace {

// The fields of an event about an allocation.
struct Logged {
  explicit Logged(Decoder& decoder) {
    decoder.take(id, node, lease_expiry, payload, class_key, devices);
  }

  std::string_view id;
  std::string_view node;
  std::optional<Instant> lease_expiry;
  std::string_view payload;
  std::string_view class_key;
  DeviceIndexes devices;
};

bool is_about_an_allocation(Event event) {
  return event == Event::allocation || event == Event::confirmed || event == Event::updated;
}

class Reader {
 public:
  explicit Reader(std::string_view events) : decoder_(events) {}

  std::vector<Change> changes() {
    std::vector<Change> found;
    while (const auto event = next()) found.push_back({.event = *event, .subject = take(*event)});
    return found;
  }

  std::vector<std::string> released_ids() {
    std::vector<std::string> ids;
    while (const auto event = next()) {
      if (is_about_an_allocation(*event)) {
        std::ignore = Logged(decoder_);
      } else if (auto subject = take(*event); event == Event::released) {
        ids.push_back(std::get<std::string>(std::move(subject)));
      }
    }
    return ids;
  }

 private:
  std::optional<Event> next() {
    while (!decoder_.done()) {
      const auto event = decoder_.next<Event>();
      if (event != Event::rules) return event;
      const auto word = decoder_.next<std::uint32_t>();
      decoder_.take(rules_[word]);
    }
    return std::nullopt;
  }

  Allocation take_allocation() {
    const Logged logged(decoder_);
    Allocation allocation{.id = std::string(logged.id),
                          .node = std::string(logged.node),
                          .lease_expiry = logged.lease_expiry,
                          .devices = logged.devices};
    const ClassKey key(logged.class_key);
    decode_facts(key.facts, allocation);
    decode_rules(rules_[key.rules.word], allocation);
    Payload::decode(logged.payload).add_to(allocation);
    return allocation;
  }

  decltype(Change::subject) take(Event event) {
    if (is_about_an_allocation(event)) return take_allocation();
    if (event == Event::ask) return take_ask(decoder_);
    auto name = decoder_.next<std::string>();
    switch (event) {
      case Event::node:
        return decode_node(std::move(name), decoder_.next<std::string_view>());
      case Event::level:
        return Level{.name = std::move(name), .label = decoder_.next<std::string>()};
      case Event::partition:
        return Partition{.name = std::move(name), .exclusive = decoder_.next<bool>()};
      case Event::app:
        return decode_app(std::move(name), decoder_.next<std::string_view>());
      case Event::constraint:
        return decode_constraint(name, decoder_.next<std::string>());
      case Event::constraint_removed:
        return decode_constraint(name, {});
      case Event::queue_rules:
        return QueueState{.config = std::move(name),
                          .rules = decoder_.next<std::optional<std::string>>()};
      case Event::queue_created:
        return QueueState{.created = {std::move(name)}};
      case Event::quota:
        return decode_quota(std::move(name), decoder_.next<std::string_view>());
      case Event::budget:
        return decode_budget(std::move(name), decoder_.next<std::string_view>()).budget;
      default:
        return name;
    }
  }

  Decoder decoder_;
  std::unordered_map<std::uint32_t, std::string_view> rules_;  // by their Ref::word
};

}  // namespace

void log_allocation(Transaction& transaction, Event event, Ref<AllocationRecord> allocation) {
  if (transaction.events() == nullptr) return;
  const auto copied = [&](store::Stored text) { return Copied{transaction, text}; };
  const AllocationRecord record = transaction.get(allocation);
  const store::Stored class_key = stored_key(transaction, record.membership.of);
  const auto rules = rules_of(transaction, record.membership.of);
  if (rules && transaction.get(rules[&RulesRecord::logged_in]) != transaction.lineage()) {
    transaction.set(rules[&RulesRecord::logged_in], transaction.lineage());
    log_event(transaction, Event::rules, rules.word, copied(stored_key(transaction, rules)));
  }
  log_event(transaction, event, copied(stored_key(transaction, allocation)),
            copied(stored_key(transaction, record.node)), lease_expiry(transaction, allocation),
            copied(stored_payload(transaction, allocation)), copied(class_key),
            held_devices(transaction, allocation));
}

std::vector<Change> decode_changes(std::string_view events) {
  return Reader(events).changes();
}

std::vector<std::string> released_ids(std::string_view events) {
  return Reader(events).released_ids();
}

}  // namespace berth::table
