#include "change_log.hpp"

#include "allocations.hpp"
#include "apps.hpp"
#include "asks.hpp"
#include "nodes.hpp"
#include "policies.hpp"

namespace berth::table {
namespace {

Allocation take_allocation(Decoder& decoder) {
  Allocation allocation;
  decoder.take(allocation.id, allocation.app, allocation.node, allocation.lease_expiry);
  decode_payload(decoder.next<std::string_view>(), allocation);
  return allocation;
}

decltype(Change::subject) take_subject(Event event, Decoder& decoder) {
  if (event == Event::allocation || event == Event::confirmed) return take_allocation(decoder);
  if (event == Event::ask) return take_ask(decoder);
  auto name = decoder.next<std::string>();
  switch (event) {
    case Event::node:
      return decode_node(std::move(name), decoder.next<std::string_view>());
    case Event::level:
      return Level{.name = std::move(name), .label = decoder.next<std::string>()};
    case Event::partition:
      return Partition{.name = std::move(name), .exclusive = decoder.next<bool>()};
    case Event::app:
      return decode_app(std::move(name), decoder.next<std::string_view>());
    case Event::constraint:
      return decode_constraint(name, decoder.next<std::string>());
    case Event::constraint_removed:
      return decode_constraint(name, {});
    case Event::queue_rules:
      return QueueState{.config = std::move(name),
                        .rules = decoder.next<std::optional<std::string>>()};
    case Event::queue_created:
      return QueueState{.created = {std::move(name)}};
    default:
      return name;
  }
}

}  // namespace

std::vector<Change> decode_changes(std::string_view events) {
  std::vector<Change> changes;
  for (Decoder decoder(events); !decoder.done();) {
    const auto event = decoder.next<Event>();
    changes.push_back({.event = event, .subject = take_subject(event, decoder)});
  }
  return changes;
}

}  // namespace berth::table
