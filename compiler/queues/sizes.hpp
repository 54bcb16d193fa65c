#pragma once

// The sizes of queues, as the two schedulers' files spell them.

#include <set>

#include "queue_size.hpp"
#include "text.hpp"

namespace berth::queues {

// Collects one file's sizes. A size that cannot be read is an error that quotes it.
class SizeReader {
 public:
  explicit SizeReader(Findings& findings) : findings_(findings) {}

  // The Capacity Scheduler's: "12.5", "2w", or "[memory=4096,vcores=50%]".
  void read_capacity(const std::string& path, const Source& value);
  void read_maximum_capacity(const std::string& path, const Source& value);

  // The Fair Scheduler's: "2.5"; and "4096 mb, 2 vcores", "memory-mb=50%, vcores=2" or "50%".
  void read_weight(const std::string& path, const Source& value);
  void read_min_resources(const std::string& path, const Source& value);
  void read_max_resources(const std::string& path, const Source& value);

  // Warns of a kind of setting that has no effect here, the first time that it is met.
  void note_unapplied(const std::string& kind, const Origin& origin);

  // Siblings divide by their weights what their percentages leave.
  QueueSizes finish() &&;

 private:
  template <class Read>
  void read(std::string_view setting, const std::string& path, const Source& value,
            const Read& read);

  Findings& findings_;
  QueueSizes sizes_;
  std::map<std::string, Resources> weights_;  // by path
  std::set<std::string> unapplied_;
};

}  // namespace berth::queues
