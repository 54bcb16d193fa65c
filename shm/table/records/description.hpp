#pragma once

// A description is all that replicas have in common, in its stored form: their facts and their
// rules, as fields.hpp divides them. Containers with equal descriptions are of one class.

#include <berth/cluster.hpp>

#include <span>

namespace berth::table {

// Rules are the keys of a container's guards, and then what it was placed under. They may be long,
// so classes share them.
struct Rules {
  std::string bytes;  // This is empty if every field has its default.
  std::uint32_t hash = 0;

  friend bool operator==(const Rules&, const Rules&) = default;
};

// A Description only views its parts.
struct Description {
  std::string_view facts;
  const Rules& rules;
};

// These fields of a request are stored in their canonical form, in place of what was written.
struct CanonicalFields {
  std::string_view app;
  std::string_view expression;
  std::string_view selector;
  std::span<const Spread> spread;
  std::span<const Preference> prefer;
  std::string_view score;
};

struct OwnedDescription {
  OwnedDescription() = default;
  explicit OwnedDescription(Description viewed) : facts(viewed.facts), rules(viewed.rules) {}
  OwnedDescription(const Allocation& allocation, std::span<const std::string> guard_keys);
  // The request has been checked, and its tags are a set.
  OwnedDescription(const Request& request, const CanonicalFields& canonical,
                   std::span<const std::string> guard_keys);

  operator Description() const { return {facts, rules}; }
  friend bool operator==(const OwnedDescription&, const OwnedDescription&) = default;

  std::string facts;
  Rules rules;
};

// Checks the allocation's facts, and makes `facts` their stored form. It allocates nothing once
// `facts` has grown to fit.
void encode_facts(const Allocation& allocation, std::string& facts);
void check_labels(const ContainerLabels& labels);
// Fills in the fields that the description has, and returns the keys of its guards.
std::vector<std::string> decode_description(std::string_view facts, std::string_view rules,
                                            Allocation& allocation);

// The payload of an allocation's record is its own fields, and empty if they have their defaults.
std::string encode_payload(const Allocation& allocation);
// Returns whether the encoded fields all have their defaults, which are stored as zeros.
inline bool are_defaults(std::string_view fields) {
  return fields.find_first_not_of('\0') == std::string_view::npos;
}

// Returns the request that would place a container like this one.
Request request_of(Allocation allocation);

}  // namespace berth::table
