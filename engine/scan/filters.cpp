#include "filters.hpp"

#include "constraint/optimiser.hpp"
#include "constraint/selector_parser.hpp"
#include "evaluator.hpp"
#include "table/records/allocations.hpp"

namespace berth::engine {
namespace {

// Any other word is taken as a tag, whether or not a container could have it.
bool names_a_target(std::string_view word) {
  constexpr std::array<std::string_view, 6> openings = {"[",    "self/",   "not-self/",
                                                        "all/", "app-id/", "app-tag/"};
  return std::ranges::any_of(openings,
                             [&](std::string_view each) { return word.starts_with(each); });
}

}  // namespace

std::vector<store::Ref<table::NodeRecord>> find_nodes(const Snapshot& view,
                                                      const NodeFilter& filter) {
  using constraint::Subject;
  Tree all = constraint::all_of({constraint::parse_selector(filter.selector)});
  const auto require = [&](Subject subject, const std::string& name) {
    if (!name.empty())
      all.children.push_back(constraint::leaf({.subject = subject, .values = {name}}));
  };
  require(Subject::node_name, filter.name);
  require(Subject::rack_name, filter.rack);

  Bitmap slots = Evaluator().nodes_where(view, Plan(optimise(std::move(all)), {}));
  combine(slots, present_nodes(view), Combine::intersect);
  std::vector<store::Ref<table::NodeRecord>> nodes;
  for_each_bit(slots, [&](Slot slot) { nodes.push_back(table::node_at(view, slot)); });
  return nodes;
}

std::vector<store::Ref<table::AllocationRecord>> find_allocations(const Snapshot& view,
                                                                  const AllocationFilter& filter) {
  if (filter.tag.empty()) return table::find_allocations(view, filter);
  Term term = names_a_target(filter.tag)
                  ? constraint::parse_target(constraint::node_scope, filter.tag)
                  : Term{.name = filter.tag};
  // Only the application's containers are listed, so other applications' classes can be skipped.
  if (term.space == constraint::Namespace::all) term.space = constraint::Namespace::self;
  resolve_namespace(term, filter.app);
  if (term.space == constraint::Namespace::not_self) return {};  // It excludes itself.
  const table::Selection selection = selection_for(term);
  return table::find_allocations(view, filter, &selection);
}

}  // namespace berth::engine
