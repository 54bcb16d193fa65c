#pragma once

// Reads Kubernetes' selectors, and spells them for Berth.

#include <berth/request.hpp>

#include "lists.hpp"
#include "lookup.hpp"

namespace berth {
class JsonValue;
}

namespace berth::kube {

// Each node has its name in this label, since a label of its own can hide the attribute `host`.
inline constexpr const char* node_name_label = "berth/node";

// A requirement's key and values have only the characters of labels, so they need no escaping.
struct Requirement {
  enum class Test : std::uint8_t { in, not_in, exists, missing, above, below };

  std::string key{};
  Test test = Test::in;
  std::vector<std::string> values{};  // The values are sorted and distinct.
  bool is_field = false;              // `key` is a node's metadata.name.

  // `value` is null if the label is missing.
  [[nodiscard]] bool admits(const std::string* value) const;

  friend bool operator==(const Requirement&, const Requirement&) = default;
};

using Requirements = std::vector<Requirement>;  // All of them must hold.
using Selector = std::optional<Requirements>;   // Without a value, it matches nothing.
// A node must meet one of the terms. A term with no requirement is met by every node.
using NodeTerms = std::vector<Requirements>;

std::vector<std::string> read_strings(const JsonValue& list);
// Throws unless the text has only the characters of a label.
std::string label_text(const JsonValue& where, std::string text);
ContainerLabels::value_type read_label(const JsonValue& entry);
ContainerLabels read_labels(const JsonValue& labels);
Requirements equalities(const ContainerLabels& labels);
// The API server lets a stored pod name values that no label can have. With `is_stored` they match
// nothing, and otherwise they are errors.
Selector read_selector(const JsonValue& selector, bool is_stored = false);
Requirements read_node_term(const JsonValue& term, bool is_stored);
// Every node meets a selector that is absent, and none meets an empty term. A test of a node's name
// becomes one of `node_name_label`.
NodeTerms read_node_terms(const JsonValue& selector);
// Returns what only the node of this name meets.
Requirement only_node(const std::string& name);

bool matches(const Requirements& requirements, const ContainerLabels& labels);
bool reaches(const NodeTerms& terms, const ContainerLabels& node);

// Returns a target such as "[app=web,!canary]".
std::string bracketed(const Requirements& requirements);
// Returns a Request::selector for all of `required`, and one of the terms if there are any.
std::string node_selector_text(const Requirements& required, const NodeTerms& terms);

}  // namespace berth::kube
