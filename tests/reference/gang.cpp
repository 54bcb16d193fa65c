#include <algorithm>

#include "cluster.hpp"

namespace reference {
namespace {

class BruteForce {
 public:
  BruteForce(Cluster cluster, const std::vector<Request>& members, const Names* only)
      : cluster_(std::move(cluster)), members_(members), only_(only), nodes_(members.size()) {}

  bool can_finish() {
    if (!seen_.insert(nodes_).second) return false;
    if (std::ranges::count(nodes_, "") == 0) return all_keep_their_limits();
    for (std::size_t member = 0; member < members_.size(); ++member) {
      if (nodes_[member].empty() && can_finish_with(member)) return true;
    }
    return false;
  }

 private:
  static std::string id_of(std::size_t member) { return "member " + std::to_string(member); }

  bool can_finish_with(std::size_t member) {
    for (const std::string& node : answer(cluster_, members_[member])) {
      if (only_ != nullptr && !only_->contains(node)) continue;
      Container& container = cluster_.containers[id_of(member)] = members_[member];
      container.node = nodes_[member] = node;
      if (can_finish()) return true;
      cluster_.containers.erase(id_of(member));
      nodes_[member].clear();
    }
    return false;
  }

  [[nodiscard]] bool all_keep_their_limits() const {
    for (std::size_t member = 0; member < members_.size(); ++member) {
      if (!keeps_its_limits(cluster_, cluster_.containers.at(id_of(member)))) return false;
    }
    return true;
  }

  Cluster cluster_;
  const std::vector<Request>& members_;
  const Names* only_;
  std::vector<std::string> nodes_;  // of each member; empty while it has none
  std::set<std::vector<std::string>> seen_;
};

}  // namespace

bool has_valid_gang(Cluster cluster, const std::vector<Request>& members, const Names* only) {
  return BruteForce(std::move(cluster), members, only).can_finish();
}

}  // namespace reference
