#include "locality.hpp"

#include "table/records/apps.hpp"

namespace berth::engine {
namespace {

using constraint::Subject;
using table::nowhere;

// The size is the entry's own. The `*` entry's partition, tags and expression govern them all.
Request container_for(const std::string& app, const ResourceRequest& entry,
                      const ResourceRequest& any) {
  Request request{.app = app,
                  .tags = any.tags,
                  .expression = any.expression,
                  .partition = any.partition,
                  .tolerations = any.tolerations};
  if (entry.execution_type == ExecutionType::guaranteed &&
      any.execution_type == ExecutionType::guaranteed) {
    request.resources = entry.resources.empty() ? any.resources : entry.resources;
  }
  if (entry.tags != any.tags) std::ranges::copy(entry.tags, std::back_inserter(request.tags));
  if (!entry.expression.empty() && entry.expression != any.expression) {
    request.expression.append(any.expression.empty() ? "" : ":").append(entry.expression);
  }
  return request;
}

// Returns the host's slot if a grant there would be node-local, and otherwise `nowhere`.
Slot local_slot(const Snapshot& view, const RequestCopy& demand, std::string_view host) {
  const auto node = table::node_index().find(view, host);
  if (!node || !demand.has_left(view, host)) return nowhere;
  const Slot slot = slot_of(view, node);
  const std::string rack = rack_of(view, slot);
  return rack != host && demand.live_place(view, rack) != nullptr ? slot : nowhere;
}

// A strict rack entry bars its rack for as long as it lasts, however relaxed the `*` entry is.
std::vector<std::string> barred_racks(const Snapshot& view, const RequestCopy& demand) {
  std::vector<std::string> barred;
  for (const RequestCopy::Place& place : demand.places) {
    if (!place.relaxed && demand.has_left(view, place.name)) barred.push_back(place.name);
  }
  return barred;
}

}  // namespace

bool Shape::refresh(const Snapshot& view) {
  const std::uint64_t epoch = table::policy_epoch(view);
  if (epoch == epoch_) return refusal_.empty();
  epoch_ = store::Transaction::never_given;
  refusal_.clear();
  try {
    table::check_admitted(view, query_.request().app);
    query_.refresh(view);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::bad_table) throw;
    refusal_ = error.what();
  }
  if (std::exchange(revision_, query_.revision()) != query_.revision()) {
    areas_.clear();
    has_affinity_ = std::ranges::any_of(query_.plan().probes, [](const Probe& probe) {
      return probe.term.subject == Subject::tag && probe.term.min > 0;
    });
  }
  epoch_ = epoch;
  return refusal_.empty();
}

Shape::Area& Shape::area(bool inside, const std::vector<std::string>& racks) {
  auto key = std::pair(inside, racks);
  if (const auto known = areas_.find(key); known != areas_.end()) return known->second;
  // The racks that a request bars dwindle as it is granted, and no set of them comes again.
  const auto bars_racks = [](const auto& which) { return !which.first && !which.second.empty(); };
  if (bars_racks(key))
    std::erase_if(areas_, [&](const auto& area) { return bars_racks(area.first); });
  Term term{.subject = Subject::rack_name, .values = racks};
  if (!inside) term.min = term.max = 0;
  const Clause clause{.tree = constraint::leaf(std::move(term))};
  Area area{.plan = racks.empty() ? query_.plan() : query_.plan_with({&clause, 1})};
  return areas_.emplace(std::move(key), std::move(area)).first->second;
}

std::optional<RequestCopy> RequestCopy::read(const Snapshot& view,
                                             store::Ref<table::RequestRecord> request,
                                             Cache& cache) {
  const Ask ask = table::read_request(view, request);
  const auto any = std::ranges::find(ask.requests, any_location, &ResourceRequest::name);
  if (any == ask.requests.end()) return std::nullopt;

  const table::RequestRecord record = view.get(request);
  RequestCopy demand{key_of(view, request), record.revision, ask.app, any->priority, any->id};
  const Instant asked{Instant::duration(record.asked_ms)};
  for (const ResourceRequest& entry : ask.requests) {
    Place& place = entry.name == any_location ? demand.anywhere : demand.places.emplace_back();
    place.name = entry.name;
    place.relaxed = entry.relax_locality;
    if (entry.locality_wait.count() > 0) place.wait_ends = asked + entry.locality_wait;
    const Request container = container_for(ask.app, entry, *any);
    place.shape =
        cache.get<Shape>([&] { return std::make_shared<Shape>(container, cache); }, container);
    demand.shapes.push_back(place.shape.get());
  }
  sort_unique(demand.shapes);
  return demand;
}

bool RequestCopy::is_current(const Snapshot& view) const {
  const auto any = table::find_ask(view, key, any_location);
  if (!any) return false;
  const auto request = view.get(any[&table::AskRecord::request]);
  return view.get(request[&table::RequestRecord::revision]) == revision;
}

const RequestCopy::Place* RequestCopy::live_place(const Snapshot& view,
                                                  std::string_view name) const {
  const auto place = std::ranges::lower_bound(places, name, {}, &Place::name);
  return place != places.end() && place->name == name && has_left(view, name) ? &*place : nullptr;
}

bool is_rack(const Snapshot& view, std::string_view name) {
  return static_cast<bool>(
      table::domain_index().find(view, table::domain_key(table::rack_scope, name)));
}

std::string rack_of(const Snapshot& view, Slot slot) {
  return table::name_at(view, table::rack_scope, table::index_in(view, table::rack_scope, slot));
}

Locality best_locality(const Snapshot& view, const RequestCopy& demand) {
  Locality best = Locality::off_switch;
  for (const RequestCopy::Place& place : demand.places) {
    if (local_slot(view, demand, place.name) != nowhere) return Locality::node_local;
    if (place.relaxed && is_rack(view, place.name) && demand.has_left(view, place.name)) {
      best = Locality::rack_local;
    }
  }
  return best;
}

std::optional<Instant> Locator::end_of_wait(const Snapshot& view, const RequestCopy& demand) const {
  Instant end = std::max(now_, demand.anywhere.wait_ends);
  for (const RequestCopy::Place& place : demand.places) {
    if (place.wait_ends > end && demand.has_left(view, place.name)) end = place.wait_ends;
  }
  return end > now_ ? std::optional(end) : std::nullopt;
}

std::optional<Spot> Locator::find(const Snapshot& view, RequestCopy& demand) {
  if (!still_holds(demand.searched_at, demand.met_affinity)) {
    demand.hosts_tried = demand.racks_tried = 0;
    demand.met_affinity = false;
  }
  demand.searched_at = moment_;
  if (const auto spot = try_places(view, demand, table::node_scope)) return spot;
  const Locality worst = worst_locality(view, demand);
  if (worst == Locality::node_local) return std::nullopt;
  if (const auto spot = try_places(view, demand, table::rack_scope)) return spot;
  if (worst == Locality::rack_local || !demand.anywhere.relaxed) return std::nullopt;
  return try_area(view, demand, *demand.anywhere.shape, Locality::off_switch,
                  barred_racks(view, demand));
}

// Tries the request's places as hosts, or as racks, from where the last search of them stopped.
std::optional<Spot> Locator::try_places(const Snapshot& view, RequestCopy& demand, Scope scope) {
  const bool as_hosts = scope == table::node_scope;
  const auto try_place = [&](const std::string& name) {
    return as_hosts ? try_host(view, demand, name) : try_rack(view, demand, name);
  };
  if (offered_ != nowhere)
    return try_place(table::name_at(view, scope, table::index_in(view, scope, offered_)));
  std::size_t& next = as_hosts ? demand.hosts_tried : demand.racks_tried;
  for (; next < demand.places.size(); ++next) {
    if (const auto spot = try_place(demand.places[next].name)) return spot;
  }
  return std::nullopt;
}

std::optional<Spot> Locator::try_host(const Snapshot& view, RequestCopy& demand,
                                      std::string_view name) {
  const Slot slot = local_slot(view, demand, name);
  const RequestCopy::Place* host = slot == nowhere ? nullptr : demand.live_place(view, name);
  if (host == nullptr) return std::nullopt;
  Shape& shape = *host->shape;
  const bool fits = shape.refresh(view) && evaluator_.holds(view, shape.query().plan(), slot);
  demand.met_affinity |= shape.has_affinity();
  return fits ? std::optional(Spot{Locality::node_local, slot, &shape}) : std::nullopt;
}

std::optional<Spot> Locator::try_rack(const Snapshot& view, RequestCopy& demand,
                                      const std::string& name) {
  const RequestCopy::Place* rack = is_rack(view, name) ? demand.live_place(view, name) : nullptr;
  if (rack == nullptr || !rack->relaxed) return std::nullopt;
  return try_area(view, demand, *rack->shape, Locality::rack_local, {name});
}

std::optional<Spot> Locator::try_area(const Snapshot& view, RequestCopy& demand, Shape& shape,
                                      Locality locality, const std::vector<std::string>& racks) {
  if (!shape.refresh(view)) return std::nullopt;
  demand.met_affinity |= shape.has_affinity();
  Shape::Area& area = shape.area(locality == Locality::rack_local, racks);
  if (still_holds(area.barren_at, shape.has_affinity())) return std::nullopt;
  const auto slot = chooser_.best(view, shape.query(), area.plan, {.pinned = offered_});
  if (slot) return Spot{.locality = locality, .slot = *slot, .shape = &shape};
  area.barren_at = moment_;
  return std::nullopt;
}

}  // namespace berth::engine
