#include "description.hpp"

#include <berth/limits.hpp>

#include <algorithm>
#include <functional>

#include "codec.hpp"
#include "names.hpp"
#include "resources.hpp"

namespace berth::table {
namespace {

template <class... First>
void put_rules(const Traits& traits, std::string& bytes, const First&... first) {
  Encoder(bytes).put(first..., traits.expression, traits.selector, traits.bootstrap, traits.guard,
                     traits.partition, traits.spread, traits.prefer, traits.strategy, traits.score,
                     traits.tolerations);
}

template <class Tags>
void put_facts(const Traits& traits, const Tags& tag_set, std::string& facts) {
  Encoder(facts).put(traits.precedence, traits.app, tag_set, traits.resources, traits.labels);
}

}  // namespace

void Traits::copy_to(Allocation& allocation) const {
  allocation.app = app;
  allocation.tags = tags;
  allocation.resources = resources;
  allocation.labels = labels;
  allocation.precedence = precedence;
  allocation.expression = expression;
  allocation.selector = selector;
  allocation.bootstrap = bootstrap;
  allocation.guard = guard;
  allocation.partition = partition;
  allocation.spread.assign(spread.begin(), spread.end());
  allocation.prefer.assign(prefer.begin(), prefer.end());
  allocation.strategy = strategy;
  allocation.score = score;
  allocation.tolerations.assign(tolerations.begin(), tolerations.end());
}

bool has_rules(const Traits& traits) {
  return !traits.expression.empty() || !traits.selector.empty() || traits.bootstrap ||
         traits.guard || traits.partition || !traits.spread.empty() || !traits.prefer.empty() ||
         traits.strategy != Strategy::first_fit || !traits.score.empty() ||
         !traits.tolerations.empty();
}

void append_rule_fields(const Traits& traits, std::string& bytes) {
  put_rules(traits, bytes);
}

Rules encode_rules(const Traits& traits, std::span<const std::string> guard_keys) {
  if (guard_keys.empty() && !has_rules(traits)) return {};
  check_utf8("the expression", traits.expression);
  check_utf8("the selector", traits.selector);
  check_utf8("the score", traits.score);
  for (const Spread& spread : traits.spread) check_utf8("the spread's tag", spread.tag);
  for (const Preference& each : traits.prefer) check_utf8("the preference", each.expression);
  std::string bytes;
  put_rules(traits, bytes, guard_keys);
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
  const auto& tags = allocation.tags;
  check_limit("tags", tags.size(), limits::tags);
  for (const auto& tag : tags) check_tag("the tag", tag);
  facts.clear();
  if (std::ranges::adjacent_find(tags, std::greater_equal()) == tags.end()) {
    return put_facts(allocation, tags, facts);
  }
  thread_local std::vector<std::string_view> ordered;
  ordered.assign(tags.begin(), tags.end());
  sort_unique(ordered);
  put_facts(allocation, ordered, facts);
}

void decode_facts(std::string_view facts, Allocation& allocation) {
  Decoder(facts).take(allocation.precedence, allocation.app, allocation.tags, allocation.resources,
                      allocation.labels);
}

Payload Payload::of(const Allocation& allocation) {
  return {.grant = allocation.grant,
          .replaced_itself = allocation.replaced_itself,
          .within = allocation.within,
          .evicted = allocation.evicted,
          .started = allocation.started};
}

void Payload::add_to(Allocation& allocation) && {
  allocation.grant = grant;
  allocation.replaced_itself = replaced_itself;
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
  encode_facts(allocation, facts);
}

OwnedDescription OwnedDescription::of_normalised(const Traits& traits,
                                                 std::span<const std::string> guard_keys) {
  OwnedDescription description;
  description.rules = encode_rules(traits, guard_keys);
  put_facts(traits, traits.tags, description.facts);
  return description;
}

}  // namespace berth::table
