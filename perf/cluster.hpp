#pragma once

// The standard cluster: racks of 40, nodes joined in shuffled order, 20 containers a node (2 from a
// million nodes up), 200 applications, 64 tags and one tag a container.

#include <berth/berth.hpp>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace berth::perf {

inline constexpr std::size_t rack_size = 40;
inline constexpr std::size_t app_count = 200;
inline constexpr std::size_t tag_count = 64;

inline constexpr const char* mixed =
    "AND(notin,node,{0}{1}:cardinality,rack,{0}{2},0,12:OR(in,node,{0}{3}:in,rack,{0}{4}))";

enum class Variant : std::uint8_t {
  standard,
  zoned,     // eight zones, and each application has one of four tags
  labelled,  // with more containers, which labels.cpp adds
  uneven,    // with other capacities, which scores.cpp gives
  full,      // zoned, and with more containers, which gangs.cpp adds
  crowded,   // 95% of the nodes, at random, have no cpu left
};

std::string node_name(std::size_t number);
std::string app_name(std::size_t number);
std::string tag_name(std::size_t number);

void for_each_node(std::size_t nodes, const std::function<void(const Node&)>& visit);
void for_each_container(std::size_t nodes, const std::function<void(const Allocation&)>& visit);

void fill(const Table& table, std::size_t nodes, Variant variant = Variant::standard);
// An empty table in shared memory that goes with its last handle.
Table anonymous_table();
// Built on first use.
const Table& cluster(std::size_t nodes, Variant variant = Variant::standard);

// What each container that `allocate` adds to those nodes takes from the file system.
double bytes_each(std::size_t nodes, const std::function<void(Producer&)>& allocate);

// The first of the four tags of the query that is `turn` in the rotation.
constexpr std::size_t first_tag(std::size_t turn) {
  return (turn * 4) + (turn * 4 / tag_count);
}

// One request for each tag, so that no two queries in a row read the same columns. In `pattern`,
// {0} is `space` and {1} to {4} are tags.
std::vector<Request> rotating_requests(const char* pattern, const std::string& space = "all/");
// Likewise, for a container with two resources that must not share a node with its own tag.
std::vector<Request> placing_requests(Strategy strategy = Strategy::first_fit);
// Every node passes it. The count's tag rotates.
Request viewing_request();
std::vector<Count> viewed_counts(std::size_t turn);
std::vector<PreparedRequest> prepare_all(Scheduler& scheduler,
                                         const std::vector<Request>& requests);

std::vector<Allocation> new_containers(std::size_t count, std::size_t nodes,
                                       const std::string& prefix);

// The same as replicas of 200 services. Each has eight tags, of which two are on all, and a guard.
std::vector<Allocation> new_replicas(std::size_t count, std::size_t nodes);
// With ten tags, one of which is the container's own name.
std::vector<Allocation> new_singletons(std::size_t count, std::size_t nodes);

// Allocates containers without resources on random nodes. Each is released 20,000 steps later, so
// that a release does not find the cache warm from its allocation.
template <class Books>
class Churn {
 public:
  static constexpr std::size_t containers = 100'000;

  Churn(std::size_t nodes, const std::string& id_prefix, Books& books)
      : Churn(new_containers(containers, nodes, id_prefix), books) {}
  Churn(std::vector<Allocation> rotation, Books& books)
      : books_(books), containers_(std::move(rotation)) {
    while (next_ < lifetime) books_.allocate(containers_[next_++]);
  }
  Churn(const Churn&) = delete;
  Churn& operator=(const Churn&) = delete;
  ~Churn() {
    for (std::size_t left = lifetime; left > 0; --left) books_.release(at(next_ - left).id);
  }

  // One allocation and one release.
  void step() {
    books_.allocate(at(next_));
    books_.release(at(next_++ - lifetime).id);
  }

 private:
  static constexpr std::size_t lifetime = 20'000;

  [[nodiscard]] const Allocation& at(std::size_t turn) const {
    return containers_[turn % containers_.size()];
  }

  Books& books_;
  std::vector<Allocation> containers_;
  std::size_t next_ = 0;
};

// Places containers and releases each 1,000 steps later, so that the search keeps moving on.
class Turnover {
 public:
  Turnover(const Table& table, Strategy strategy);
  Turnover(const Turnover&) = delete;
  Turnover& operator=(const Turnover&) = delete;
  ~Turnover();

  // One placement and one release. Returns the conflicts that it met.
  std::uint32_t step();

 private:
  Producer producer_;
  Scheduler scheduler_;
  std::vector<PreparedRequest> requests_;
  std::vector<std::string> running_ = std::vector<std::string>(1000);
  std::size_t next_ = 0;
};

template <class Work>
double seconds_for(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

inline Table empty_cluster(std::size_t nodes, const Resources& capacity) {
  Table table = anonymous_table();
  Producer producer(table);
  for_each_node(nodes, [&](Node node) {
    node.capacity = capacity;
    producer.put_node(node);
  });
  return table;
}

}  // namespace berth::perf
