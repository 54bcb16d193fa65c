#pragma once

// A private draft of the table as the site of a search. Nodes are known by their slots.

#include <span>
#include <string_view>
#include <vector>

#include "assignment.hpp"
#include "query/evaluator.hpp"
#include "shape.hpp"
#include "store/draft.hpp"
#include "store/transaction.hpp"

namespace berth::roles {

class DraftSite final : public Site {
 public:
  DraftSite(const store::Snapshot& base, std::string_view app, std::span<const Shape> shapes);

  bool admits(Seat seat) override;
  bool admits_anywhere(std::size_t group) override;
  void add(Seat seat) override { count(shapes_[seat.group].query.payload(), seat.node, 1); }
  void remove(Seat seat) override { count(shapes_[seat.group].query.payload(), seat.node, -1); }

  // Counts one of the application's containers in or out. It makes no record, and so needs no id.
  void count(std::string_view payload, NodeIndex node, int sign);

  [[nodiscard]] const store::Snapshot& view() const { return transaction_; }
  bool holds(const engine::Plan& plan, NodeIndex node);
  std::vector<NodeIndex> nodes_where(const engine::Plan& plan);
  Explanation explain(std::size_t group);

 private:
  // What is known about a group's admission, until the next change.
  struct Verdicts {
    std::size_t bound_at = 0;
    std::size_t scanned_at = 0;
    engine::Binding binding;
    engine::Bitmap nodes;
  };

  Verdicts& bound(std::size_t group);

  std::string_view app_;
  std::vector<std::string> app_tags_;
  std::span<const Shape> shapes_;
  store::Draft draft_;
  store::Transaction transaction_;
  engine::Evaluator evaluator_;
  engine::Binding binding_;
  engine::Bitmap present_;
  std::vector<Verdicts> verdicts_;
  std::size_t revision_ = 1;
};

}  // namespace berth::roles
