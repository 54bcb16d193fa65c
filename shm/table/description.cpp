#include "description.hpp"

#include <berth/limits.hpp>

#include <algorithm>
#include <functional>

#include "codec.hpp"
#include "names.hpp"
#include "resources.hpp"

namespace berth::table {
namespace {

// Reserved, since growing to them would take several allocations.
constexpr std::size_t usual_rules_bytes = 255;
constexpr std::size_t usual_facts_bytes = 95;

void put_tag_set(Encoder& encoder, const std::vector<std::string>& tags) {
  check_limit("tags", tags.size(), limits::tags);
  for (const auto& tag : tags) check_tag("the tag", tag);
  if (std::ranges::adjacent_find(tags, std::greater_equal()) == tags.end())
    return encoder.put(tags);
  thread_local std::vector<std::string_view> ordered;
  ordered.assign(tags.begin(), tags.end());
  sort_unique(ordered);
  encoder.put(ordered);
}

}  // namespace

bool has_rules(const Allocation& allocation) {
  return !allocation.expression.empty() || !allocation.selector.empty() || allocation.bootstrap ||
         allocation.guard || allocation.partition || !allocation.spread.empty() ||
         !allocation.prefer.empty() || allocation.strategy != Strategy::first_fit ||
         !allocation.score.empty() || !allocation.tolerations.empty();
}

void append_rule_fields(const Allocation& allocation, std::string& bytes) {
  Encoder(bytes).put(allocation.expression, allocation.selector, allocation.bootstrap,
                     allocation.guard, allocation.partition, allocation.spread, allocation.prefer,
                     allocation.strategy, allocation.score, allocation.tolerations);
}

Rules encode_rules(const Allocation& allocation, std::span<const std::string> guard_keys) {
  if (guard_keys.empty() && !has_rules(allocation)) return {};
  check_utf8("the expression", allocation.expression);
  check_utf8("the selector", allocation.selector);
  check_utf8("the score", allocation.score);
  for (const Spread& spread : allocation.spread) check_utf8("the spread's tag", spread.tag);
  for (const Preference& each : allocation.prefer) check_utf8("the preference", each.expression);
  std::string bytes;
  bytes.reserve(usual_rules_bytes);
  Encoder(bytes).put(guard_keys);
  append_rule_fields(allocation, bytes);
  const std::uint32_t hash = store::Key(bytes).hash;
  return {.bytes = std::move(bytes), .hash = hash};
}

std::vector<std::string> decode_rules(std::string_view bytes, Allocation& allocation) {
  std::vector<std::string> guard_keys;
  if (bytes.empty()) return guard_keys;
  Decoder(bytes).take(guard_keys, allocation.expression, allocation.selector, allocation.bootstrap,
                      allocation.guard, allocation.partition, allocation.spread, allocation.prefer,
                      allocation.strategy, allocation.score, allocation.tolerations);
  return guard_keys;
}

void check_labels(const ContainerLabels& labels) {
  check_limit("labels", labels.size(), limits::container_labels);
  for (const auto& [key, value] : labels) check_label(key, value);
}

void encode_facts(const Allocation& allocation, std::string& facts) {
  check_name("the application's id", allocation.app);
  check_resources(allocation.resources);
  check_labels(allocation.labels);
  facts.clear();
  Encoder encoder(facts);
  encoder.put(allocation.precedence, allocation.app);
  put_tag_set(encoder, allocation.tags);
  encoder.put(allocation.resources, allocation.labels);
}

void decode_facts(std::string_view facts, Allocation& allocation) {
  Decoder(facts).take(allocation.precedence, allocation.app, allocation.tags, allocation.resources,
                      allocation.labels);
}

Payload Payload::of(const Allocation& allocation) {
  return {.grant = allocation.grant,
          .within = allocation.within,
          .evicted = allocation.evicted,
          .started = allocation.started};
}

void Payload::add_to(Allocation& allocation) && {
  allocation.grant = grant;
  allocation.within = std::move(within);
  allocation.evicted = std::move(evicted);
  allocation.started = started;
}

std::string Payload::bytes() const {
  return *this == Payload{} ? std::string()
                            : encode(grant, replaced_itself, within, evicted, started);
}

Payload Payload::decode(std::string_view bytes) {
  Payload payload;
  if (bytes.empty()) return payload;
  Decoder(bytes).take(payload.grant, payload.replaced_itself, payload.within, payload.evicted,
                      payload.started);
  return payload;
}

OwnedDescription::OwnedDescription(const Allocation& allocation,
                                   std::span<const std::string> guard_keys)
    : rules(encode_rules(allocation, guard_keys)) {
  facts.reserve(usual_facts_bytes);
  encode_facts(allocation, facts);
}

}  // namespace berth::table
