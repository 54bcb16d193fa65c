#pragma once

// A QueueMapper gives applications their queues by the rules in the table.

#include "table/records/queues.hpp"

namespace berth::queues {
struct Config;
}

namespace berth::engine {

// This is a change to the table's queues, parsed and checked before the writer lock is taken.
class QueueChange {
 public:
  explicit QueueChange(QueueState state);

  void apply(store::Transaction& transaction) const;

 private:
  QueueState state_;
  std::vector<table::AccessEntry> access_;
  QueueSizes sizes_;
};

// Keeps the rules parsed for as long as the table has the same ones. The writer lock guards it: it
// is used only inside a transaction.
class QueueMapper {
 public:
  // Sets the application's queue, and creates that if need be. If the rules reject the application,
  // it changes nothing and returns the reason.
  std::optional<std::string> admit(store::Transaction& transaction, Application& application);

 private:
  void catch_up(const store::Snapshot& view);

  std::shared_ptr<queues::Config> config_;
  std::uint64_t rules_stamp_ = 0;
  std::uint64_t created_stamp_ = 0;
};

}  // namespace berth::engine
