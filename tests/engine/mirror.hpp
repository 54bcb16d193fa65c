#pragma once

#include <berth/answer.hpp>
#include <berth/producer.hpp>
#include <berth/request.hpp>

#include <string>

#include "reference/cluster.hpp"
#include "support/scratch_table.hpp"

namespace berth::test {

Request to_berth(const reference::Request& request);

// A table and a reference cluster, with each change made to both.
class Mirror {
 public:
  [[nodiscard]] const Table& table() const { return scratch_.table(); }
  [[nodiscard]] const reference::Cluster& model() const { return model_; }

  void put_node(const std::string& name, const reference::Node& node);
  void remove_node(const std::string& name);
  void put_level(const std::string& name);  // its label has the same name
  void put_partition(const std::string& name, bool exclusive);
  void put_application(const std::string& id, const reference::Names& tags);
  void remove_application(const std::string& id);
  void put_constraint(const reference::ConstraintKey& key, const reference::Expression& expression);
  void remove_constraint(const reference::ConstraintKey& key);
  // Returns its id.
  std::string allocate(const reference::Container& container);
  // Gives it the tags, labels and resources of `like`.
  void update(const std::string& id, const reference::Container& like);
  void release(const std::string& id);
  // Tells the model of a placement that the table has already.
  void adopt(const Allocation& allocation, reference::Request request);
  // Likewise of a move, and of an eviction.
  void adopt(const Move& move);
  void forget(const std::string& id);

  // The model's records, for the message of a failed test.
  [[nodiscard]] std::string text() const;

 private:
  ScratchTable scratch_;
  Producer producer_{scratch_.table()};
  reference::Cluster model_;
  unsigned allocated_ = 0;
};

}  // namespace berth::test
