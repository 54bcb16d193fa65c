#include <berth/resource_request.hpp>

#include <set>
#include <tuple>

#include "lists.hpp"
#include "names.hpp"

namespace berth::inline BERTH_ABI {
namespace {

std::weak_ordering compare_sizes(const Resources& left, const Resources& right) {
  std::set<std::string_view> rest;
  for (const auto& [name, amount] : left) rest.insert(name);
  for (const auto& [name, amount] : right) rest.insert(name);
  std::vector<std::string_view> names{"memory", "cpu"};
  names.insert(names.end(), rest.begin(), rest.end());
  for (const auto name : names) {
    const auto order = value_or_default(left, name) <=> value_or_default(right, name);
    if (std::is_neq(order)) return order;
  }
  return std::weak_ordering::equivalent;
}

}  // namespace

std::weak_ordering operator<=>(const ResourceRequest& left, const ResourceRequest& right) {
  std::weak_ordering order = std::tie(right.priority, left.name, left.execution_type) <=>
                             std::tie(left.priority, right.name, right.execution_type);
  if (std::is_eq(order)) order = compare_sizes(left.resources, right.resources);
  if (std::is_eq(order)) order = std::tie(left.count, left.id) <=> std::tie(right.count, right.id);
  const auto rest = [](const ResourceRequest& each) {
    return std::tie(each.resources, each.relax_locality, each.partition, each.locality_wait,
                    each.tags, each.expression, each.asked, each.tolerations);
  };
  return std::is_eq(order) ? rest(left) <=> rest(right) : order;
}

std::vector<ResourceRequest> requests_at(const ResourceRequest& common,
                                         const std::vector<Host>& hosts,
                                         const std::vector<std::string>& racks) {
  if (!common.relax_locality && hosts.empty() && racks.empty())
    refuse("strict locality needs a host or a rack");
  // A rack that is there only because of a host is as strict as the request.
  std::map<std::string_view, bool> relaxed;
  for (const Host& host : hosts) {
    relaxed[host.name] = true;
    relaxed[host.rack.empty() ? default_rack : host.rack] = common.relax_locality;
  }
  for (const auto& rack : racks) relaxed[rack] = true;
  if (relaxed.contains(any_location)) refuse("'*' is not the name of a host or a rack");

  std::vector<ResourceRequest> entries;
  for (const auto& [name, relax] : relaxed) {
    ResourceRequest& entry = entries.emplace_back(common);
    entry.name = name;
    entry.relax_locality = relax;
    entry.partition.reset();
  }
  entries.emplace_back(common).name = any_location;
  return entries;
}

}  // namespace berth::inline BERTH_ABI

std::size_t std::hash<berth::ResourceRequest>::operator()(
    const berth::ResourceRequest& request) const noexcept {
  std::size_t sum = 0;
  const auto add = [&]<class... Fields>(const Fields&... fields) {
    ((sum = (sum ^ (sum >> 29) ^ std::hash<Fields>()(fields)) * 0x9e37'79b9'7f4a'7c15), ...);
  };
  add(request.priority, request.name, request.count, request.relax_locality, request.partition,
      request.execution_type, request.id, request.locality_wait.count(), request.expression);
  for (const auto& [name, amount] : request.resources) add(name, amount.thousandths());
  for (const auto& tag : request.tags) add(tag);
  return sum;
}
