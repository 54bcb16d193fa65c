#pragma once

// All that replicas have in common, in its stored form. Equal descriptions are one class.
//
// Both parts only ever gain fields at their end, and a field that is not there has its default.

#include <berth/cluster.hpp>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace berth::table {

// What a container was placed under, and the keys of the guards that follow from that. It may be
// long, so classes share it.
struct Rules {
  std::string bytes;  // empty if there are none
  std::uint32_t hash = 0;

  friend bool operator==(const Rules&, const Rules&) = default;
};

// A description before it is encoded. It only views its parts.
struct Traits {
  // Of an Allocation or a Request.
  template <class Source>
  Traits(const Source& of)
      : app(of.app),
        tags(of.tags),
        resources(of.resources),
        labels(of.labels),
        precedence(of.precedence),
        expression(of.expression),
        selector(of.selector),
        bootstrap(of.bootstrap),
        guard(of.guard),
        partition(of.partition),
        spread(of.spread),
        prefer(of.prefer),
        strategy(of.strategy),
        score(of.score),
        tolerations(of.tolerations) {}

  void copy_to(Allocation& allocation) const;

  std::string_view app;
  const std::vector<std::string>& tags;
  const Resources& resources;
  const ContainerLabels& labels;
  std::int32_t precedence;

  std::string_view expression;
  std::string_view selector;
  bool bootstrap;
  bool guard;
  const std::optional<std::string>& partition;
  std::span<const Spread> spread;
  std::span<const Preference> prefer;
  Strategy strategy;
  std::string_view score;
  std::span<const Toleration> tolerations;
};

Rules encode_rules(const Traits& traits, std::span<const std::string> guard_keys);
// As they stand, unchecked.
void append_rule_fields(const Traits& traits, std::string& bytes);
bool has_rules(const Traits& traits);
// Returns the keys of the guards.
std::vector<std::string> decode_rules(std::string_view bytes, Allocation& allocation);

// Checks the application, tags, labels, resources and precedence, and makes `facts` their stored
// form. It allocates nothing once `facts` has grown to fit.
void encode_facts(const Allocation& allocation, std::string& facts);
void decode_facts(std::string_view facts, Allocation& allocation);

// What an allocation has to itself, beside its id, node and lease. It too may gain fields.
struct Payload {
  std::optional<Grant> grant{};
  bool replaced_itself = false;  // its placement evicted an allocation of the same id
  std::string within{};
  std::vector<std::string> evicted{};
  std::optional<Instant> started{};

  static Payload of(const Allocation& allocation);
  void add_to(Allocation& allocation) &&;

  friend bool operator==(const Payload&, const Payload&) = default;

  static Payload decode(std::string_view bytes);
  // Empty if every field has its default.
  [[nodiscard]] std::string bytes() const;
};

void check_labels(const ContainerLabels& labels);

// It only views its parts.
struct Description {
  std::string_view facts;
  const Rules& rules;
};

// One that owns them.
struct OwnedDescription {
  OwnedDescription() = default;
  explicit OwnedDescription(Description viewed) : facts(viewed.facts), rules(viewed.rules) {}
  OwnedDescription(const Allocation& allocation, std::span<const std::string> guard_keys);
  // Its facts have been checked, and its tags are a set.
  static OwnedDescription of_normalised(const Traits& traits,
                                        std::span<const std::string> guard_keys);

  operator Description() const { return {facts, rules}; }
  friend bool operator==(const OwnedDescription&, const OwnedDescription&) = default;

  std::string facts;
  Rules rules;
};

}  // namespace berth::table
