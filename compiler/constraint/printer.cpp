#include "printer.hpp"

#include <fmt/core.h>

#include "text.hpp"

namespace berth::constraint {
namespace {

std::string joined(const std::vector<std::string>& words, char separator) {
  std::string text;
  for (const auto& word : words) text += word + separator;
  if (!text.empty()) text.pop_back();
  return text;
}

std::string bound_text(std::int64_t bound) {
  return bound == unbounded ? "Int.MAX" : std::to_string(bound);
}

bool is_attribute(const Term& term) {
  return term.subject == Subject::label || term.subject == Subject::host ||
         term.subject == Subject::partition;
}

std::string key_text(const Term& term) {
  if (term.subject == Subject::host) return host_key;
  if (term.subject == Subject::partition) return partition_key;
  if (term.subject == Subject::node_name) return "node name";
  return term.subject == Subject::rack_name ? "rack name" : term.name;
}

// "k=v" or "k=[v1:v2]", as it stands among targets.
std::string attribute_text(const Term& term, bool brackets) {
  const auto values = joined(term.values, ':');
  return key_text(term) + (brackets || term.values.size() > 1 ? "=[" + values + "]" : "=" + values);
}

// The keyword, scope and bounds of `term`, around `targets`.
std::string count_text(const Term& term, std::string_view targets) {
  const auto with = [&](std::string_view keyword, std::string_view bounds = {}) {
    const std::string_view note = term.bounds == Bounds::bootstrap ? " (bootstrap)" : "";
    return concatenated({keyword, term.scope, ",", targets, bounds, note});
  };
  if (term.bounds == Bounds::at_most) return with("at-most,", ',' + bound_text(term.max));
  if (term.bounds == Bounds::apart) return with("apart,");
  if (term.bounds == Bounds::with) return with("with,");
  if (term.bounds == Bounds::spread) return with("spread,", fmt::format(",least{:+}", term.max));
  if (term.min == 1 && term.max == unbounded) return with("in,");
  if (term.min == 0 && term.max == 0) return with("notin,");
  return with("cardinality,", ',' + bound_text(term.min) + ',' + bound_text(term.max));
}

std::string values_text(const Term& term) {
  if (term.scope != node_scope) return count_text(term, attribute_text(term, false));
  return key_text(term) + (wants_none(term) ? "!=" : "=") + joined(term.values, ',');
}

// A test of a node that expressions cannot spell.
std::string predicate_text(const Term& term, const std::string& predicate) {
  if (term.scope != node_scope) return count_text(term, predicate);
  return wants_none(term) ? '!' + predicate : predicate;
}

// Whether an AND's parts can be the targets of one term, as in "notin,node,a,b".
bool are_targets(std::span<const Tree> parts) {
  const Term& first = parts.front().term;
  return std::ranges::all_of(parts, [&first](const Tree& part) {
    const Term& term = part.term;
    return part.kind == Tree::Kind::term && (term.subject == Subject::tag || is_attribute(term)) &&
           term.scope == first.scope && term.min == first.min && term.max == first.max &&
           term.bounds == first.bounds;
  });
}

std::string targets_text(std::span<const Tree> parts) {
  std::vector<std::string> targets;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const Term& term = parts[i].term;
    // Without brackets, a tag that follows would look like one more value.
    const bool tag_follows = i + 1 < parts.size() && parts[i + 1].term.subject == Subject::tag;
    targets.push_back(is_attribute(term) ? attribute_text(term, tag_follows) : target_text(term));
  }
  return count_text(parts.front().term, joined(targets, ','));
}

std::string group_text(Tree::Kind kind, std::span<const Tree> parts) {
  const bool is_and = kind == Tree::Kind::all_of;
  if (parts.empty()) return is_and ? "true" : "false";
  if (parts.size() == 1) return to_text(parts.front());
  if (is_and && are_targets(parts)) return targets_text(parts);
  std::string text = is_and ? "AND(" : "OR(";
  for (const auto& part : parts) text += to_text(part) + ':';
  text.back() = ')';
  return text;
}

void print(const Requirement& requirement, std::string& text) {
  const auto& [key, test, negated, values, number] = requirement;
  if (test == Requirement::Test::word && negated) text += '!';
  text += key;
  if (test == Requirement::Test::above || test == Requirement::Test::below) {
    text.append(test == Requirement::Test::above ? ">" : "<") += std::to_string(number);
  } else if (values.size() == 1) {
    text.append(negated ? "!=" : "=") += values[0];
  } else if (test == Requirement::Test::values) {
    text.append(negated ? " notin (" : " in (").append(joined(values, ',')) += ')';
  }
}

}  // namespace

std::string bracketed_text(const std::vector<Requirement>& requirements) {
  std::string text = "[";
  for (const Requirement& each : requirements) {
    if (text.size() > 1) text += ',';
    print(each, text);
  }
  text += ']';
  return text;
}

std::string to_text(const Tree& tree) {
  if (tree.kind == Tree::Kind::term) return to_text(tree.term);
  if (tree.kind != Tree::Kind::not_all) return group_text(tree.kind, tree.children);
  return "NOT(" + group_text(Tree::Kind::all_of, tree.children) + ')';
}

std::string to_text(const Term& term) {
  switch (term.subject) {
    case Subject::tag:
      return count_text(term, target_text(term));
    case Subject::guard:
      return count_text(term, "guard " + term.name);
    case Subject::resource:
      return "free " + term.name + " >= " + Quantity::from_thousandths(term.min).to_string();
    case Subject::label_key:
      return predicate_text(term, term.name);
    case Subject::label_above:
      return predicate_text(term, fmt::format("{}>{}", term.name, term.number));
    case Subject::label_below:
      return predicate_text(term, fmt::format("{}<{}", term.name, term.number));
    case Subject::partitioned:
      return predicate_text(term, "partitioned");
    case Subject::node:
      return "any node";
    case Subject::schedulable:
      return predicate_text(term, "schedulable");
    case Subject::taint:
      return wants_none(term) ? "no untolerated taint" : "untolerated taints";
    case Subject::label:
    case Subject::host:
    case Subject::node_name:
    case Subject::rack_name:
    case Subject::partition:
      break;
  }
  return values_text(term);
}

std::string target_text(const Term& term) {
  if (term.space == Namespace::self) return term.name;
  const std::string_view space = namespace_names.at(static_cast<std::size_t>(term.space));
  const bool has_owner = term.space == Namespace::app_id || term.space == Namespace::app_tag;
  return has_owner ? concatenated({space, "/", term.owner, "/", term.name})
                   : concatenated({space, "/", term.name});
}

}  // namespace berth::constraint
