#include "waste.hpp"

#include <numeric>

#include "constraint/optimiser.hpp"
#include "planner.hpp"
#include "table/index/terms.hpp"

namespace berth::engine {
namespace {

// A family is the classes that have the same resources and rules.
struct Family {
  Allocation example;
  std::uint64_t count = 0;
};

// Returns the families with the most containers first.
std::vector<Family> families_in(const Snapshot& view) {
  using Tallied = std::pair<std::uint64_t, std::uint32_t>;  // a count, and a class's Ref::word
  std::unordered_map<std::uint64_t, Tallied> by_hash;
  for (const auto each : table::class_index().all(view)) {
    const store::At<std::uint32_t> rules{stored_key(view, each).offset};
    std::uint64_t hash = view.get(rules);
    for_each_resource(view, each, [&](table::ResourceLink link) {
      hash = mix(mix(hash, link.resource.word), link.thousandths);
    });
    Tallied& tallied = by_hash[hash];
    tallied = {tallied.first + view.get(each[&table::ClassRecord::members]).end.size, each.word};
  }
  std::vector<Tallied> ordered;
  ordered.reserve(by_hash.size());
  for (const auto& [hash, tallied] : by_hash) ordered.push_back(tallied);
  std::ranges::sort(ordered, std::greater());
  std::vector<Family> families(std::min(ordered.size(), Workload::most_shapes));
  for (std::size_t i = 0; i < families.size(); ++i) {
    table::read_class(view, {ordered[i].second}, families[i].example);
    families[i].count = ordered[i].first;
  }
  return families;
}

double total_capacity(const Snapshot& view, const table::ResourceRecord& resource) {
  double total = 0;
  std::array<std::int64_t, tile_slots> amounts;
  for (std::size_t tile = 0; tile < table::tile_count(view); ++tile) {
    resource.capacity.read(view, tile * tile_slots, tile_slots, amounts.data());
    total = std::accumulate(amounts.begin(), amounts.end(), total);
  }
  return total;
}

// Returns the resources that come in devices first, and within each sort the fullest first.
std::vector<std::string> scarcest_resources(const Snapshot& view,
                                            std::span<const Family> families) {
  std::map<std::string, double> used;
  for (const Family& family : families) {
    for (const auto& [name, amount] : family.example.resources) {
      used[name] += static_cast<double>(amount.thousandths()) * static_cast<double>(family.count);
    }
  }
  std::vector<std::tuple<bool, double, std::string>> ranked;
  for (const auto& [name, amount] : used) {
    const table::ResourceRecord record = resource_named(view, name);
    const double capacity = total_capacity(view, record);
    if (amount == 0 || capacity == 0) continue;
    ranked.emplace_back(record.devices.capacity != 0, amount / capacity, name);
  }
  std::ranges::sort(ranked, std::greater());
  std::vector<std::string> names(std::min(ranked.size(), Workload::most_resources));
  for (std::size_t i = 0; i < names.size(); ++i) names[i] = std::get<std::string>(ranked[i]);
  return names;
}

// Numbers the different sets of nodes that containers may use.
struct FilterBook {
  // Returns nothing if the container's set of nodes is new and there are too many already.
  std::optional<std::size_t> number_of(const Allocation& container) {
    const auto [known, fresh] = by_text.try_emplace(table::encode(
        container.expression, container.selector, container.partition, container.tolerations));
    if (!fresh) return known->second;
    const Request request{.expression = container.expression,
                          .selector = container.selector,
                          .partition = container.partition,
                          .tolerations = container.tolerations};
    Tree tree = optimise(usable_nodes(merge(request, policies, cache)));
    const auto is_it = [&](const Tree& each) { return std::is_eq(compare(each, tree)); };
    const std::size_t number = std::ranges::find_if(trees, is_it) - trees.begin();
    if (number == Workload::most_filters) return std::nullopt;
    if (number == trees.size()) trees.push_back(std::move(tree));
    return known->second = number;
  }

  Policies policies;
  Cache& cache;
  std::vector<Tree> trees{};
  std::unordered_map<std::string, std::optional<std::size_t>> by_text{};
};

}  // namespace

std::vector<std::int64_t> Workload::size_of(const Resources& needs) const {
  std::vector<std::int64_t> size(resources.size());
  std::ranges::transform(resources, size.begin(), [&](const std::string& name) {
    const auto found = needs.find(name);
    return found == needs.end() ? 0 : found->second.thousandths();
  });
  return size;
}

Workload read_workload(const Snapshot& view, Cache& cache) {
  const std::vector<Family> families = families_in(view);
  Workload workload;
  if (const auto any = table::term_index().find(view, term_key(table::TermKind::any))) {
    workload.containers = view.get(any).members;
  }
  workload.resources = scarcest_resources(view, families);
  if (workload.resources.empty()) return workload;
  FilterBook filters{{.levels = level_names(view), .has_barring_taint = true}, cache};
  std::map<std::vector<std::int64_t>, std::size_t> size_numbers;
  std::map<std::pair<std::size_t, std::size_t>, std::uint64_t> counts;
  for (const Family& family : families) {
    auto size = workload.size_of(family.example.resources);
    const auto filter = size[0] == 0 ? std::nullopt : filters.number_of(family.example);
    if (!filter) continue;
    const auto [known, fresh] = size_numbers.try_emplace(size, workload.sizes.size());
    if (fresh) workload.sizes.push_back(std::move(size));
    counts[{known->second, *filter}] += family.count;
  }
  for (const auto& [shape, count] : counts) {
    workload.shapes.push_back({.size = shape.first, .filter = shape.second, .count = count});
  }
  for (const Tree& tree : filters.trees)
    workload.filters.emplace_back(tree, filters.policies.levels);
  return workload;
}

}  // namespace berth::engine
