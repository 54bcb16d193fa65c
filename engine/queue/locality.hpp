#pragma once

// A Locator finds where a request's next container goes: a host that it names, else a rack that it
// names, else anywhere. As in Hadoop, a host is used only while its rack's entry lasts.

#include <berth/resource_request.hpp>

#include "allowance_checks.hpp"
#include "chooser.hpp"
#include "table/records/asks.hpp"

namespace berth::engine {

// A shape is the compiled container that an entry asks for. Entries that ask alike share one.
class Shape {
 public:
  // An area is the query's plan, confined to some racks or kept out of them.
  struct Area {
    Plan plan;
    std::uint64_t barren_at = 0;  // The Locator's moment at which no node passed.
  };

  Shape(Request request, Cache& cache) : query_(std::move(request), cache) {}
  [[nodiscard]] std::size_t bytes() const { return (areas_.size() + 4) * query_.bytes(); }

  // Makes the shape valid for this snapshot. Returns false if queue rules that came after the
  // request refuse it: that blocks this request, and must not fail the others.
  [[nodiscard]] bool refresh(const Snapshot& view);
  [[nodiscard]] const std::string& refusal() const { return refusal_; }

  [[nodiscard]] Query& query() { return query_; }
  [[nodiscard]] QuotaCheck quotas(const Snapshot& view) const {
    return QuotaCheck(view).add(query_.request());
  }
  // Returns whether one more container on the table could let the shape fit where it did not.
  [[nodiscard]] bool has_affinity() const { return has_affinity_; }
  Area& area(bool inside, const std::vector<std::string>& racks);

 private:
  Query query_;
  std::uint64_t epoch_ = store::Transaction::never_given;
  std::uint64_t revision_ = 0;  // The query's revision that areas_ were made for.
  bool has_affinity_ = false;
  std::string refusal_;
  std::map<std::pair<bool, std::vector<std::string>>, Area> areas_;
};

// This is a private copy of one revision of a request. Grants use up its entries without a new
// revision, so only the table says which are left.
struct RequestCopy {
  struct Place {
    std::string name;
    bool relaxed = true;
    Instant wait_ends;  // This is the epoch if the entry has no wait.
    std::shared_ptr<Shape> shape;
  };

  // Returns nothing if the request has no `*` entry.
  static std::optional<RequestCopy> read(const Snapshot& view,
                                         store::Ref<table::RequestRecord> request, Cache& cache);

  [[nodiscard]] bool has_left(const Snapshot& view, std::string_view name) const {
    return static_cast<bool>(table::find_ask(view, key, name));
  }
  // Returns whether the table has this revision, and it still wants a container.
  [[nodiscard]] bool is_current(const Snapshot& view) const;
  // Returns whether a container would exceed a quota, whichever entry granted it.
  [[nodiscard]] bool is_over_quota(const Snapshot& view) const {
    return std::ranges::none_of(shapes, [&](Shape* shape) { return shape->quotas(view).passes(); });
  }
  // Returns null unless the request names this host or rack and the entry is not used up.
  [[nodiscard]] const Place* live_place(const Snapshot& view, std::string_view name) const;

  std::string key{};
  std::uint64_t revision = 0;
  std::string app{};
  std::int32_t priority = 0;
  std::int64_t id = -1;
  Place anywhere{};
  std::vector<Place> places{};   // The hosts and racks, in order of name.
  std::vector<Shape*> shapes{};  // The shapes of all the entries, each once.

  // At the moment `searched_at`, this many of `places` were no use as hosts, and as racks.
  std::uint64_t searched_at = 0;
  std::size_t hosts_tried = 0;
  std::size_t racks_tried = 0;
  bool met_affinity = false;  // A tried shape has an affinity, so any grant may change the answer.
};

struct Spot {
  Locality locality = Locality::off_switch;
  Slot slot = table::nowhere;
  Shape* shape = nullptr;
};

bool is_rack(const Snapshot& view, std::string_view name);
std::string rack_of(const Snapshot& view, Slot slot);

// Returns the best locality that what is left of the request could have on this table.
Locality best_locality(const Snapshot& view, const RequestCopy& demand);

// A locator remembers where it found nothing, so it must be told whenever its table changes.
class Locator {
 public:
  Locator(Evaluator& evaluator, Chooser& chooser) : evaluator_(evaluator), chooser_(chooser) {}

  // Call this for a new state of the table. `offered`, unless `nowhere`, is the only candidate.
  void start(Instant now, Slot offered = table::nowhere) {
    now_ = now;
    offered_ = offered;
    started_ = ++moment_;
  }
  // Call this when the same state has one more container, which closes places and seldom opens one.
  void note_grant() { ++moment_; }
  [[nodiscard]] Slot offered() const { return offered_; }

  std::optional<Spot> find(const Snapshot& view, RequestCopy& demand);
  // Returns when the longest wait of the remaining entries ends, or nothing if that is past.
  [[nodiscard]] std::optional<Instant> end_of_wait(const Snapshot& view,
                                                   const RequestCopy& demand) const;
  // Returns the worst locality that the request's wait lets it take now.
  [[nodiscard]] Locality worst_locality(const Snapshot& view, const RequestCopy& demand) const {
    return end_of_wait(view, demand) ? best_locality(view, demand) : Locality::off_switch;
  }
  // Returns whether any candidate node passes the plan.
  bool has_node_for(const Snapshot& view, const Plan& plan) {
    return offered_ == table::nowhere ? evaluator_.holds_anywhere(view, plan)
                                      : evaluator_.holds(view, plan, offered_);
  }

 private:
  std::optional<Spot> try_places(const Snapshot& view, RequestCopy& demand, Scope scope);
  std::optional<Spot> try_host(const Snapshot& view, RequestCopy& demand, std::string_view name);
  std::optional<Spot> try_rack(const Snapshot& view, RequestCopy& demand, const std::string& name);
  std::optional<Spot> try_area(const Snapshot& view, RequestCopy& demand, Shape& shape,
                               Locality locality, const std::vector<std::string>& racks);
  [[nodiscard]] bool still_holds(std::uint64_t found_at, bool has_affinity) const {
    return found_at >= (has_affinity ? moment_ : started_);
  }

  Evaluator& evaluator_;
  Chooser& chooser_;
  Instant now_;
  Slot offered_ = table::nowhere;
  std::uint64_t moment_ = 0;  // This advances at each start and each grant.
  std::uint64_t started_ = 0;
};

}  // namespace berth::engine
