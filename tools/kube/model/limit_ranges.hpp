#pragma once

// A namespace's LimitRanges give containers their default amounts, and bound those of a new pod.

#include <map>
#include <set>
#include <string>

#include "pod.hpp"

namespace berth::kube {

class LimitRanges {
 public:
  void read(const JsonValue& object);
  // Works out the requests and limits of the pod that was read from `body` again, and sets its
  // `problem` if the API server would refuse them. Returns the amounts of cpu and memory that some
  // container still lacks, such as "limits.cpu".
  std::set<std::string> apply(const JsonValue& body, Pod& pod) const;

 private:
  struct Bounds {
    Resources min;
    Resources max;
    Resources max_ratio;
  };
  struct Range {
    Resources requests;
    Resources limits;
    Bounds of_container;
    Bounds of_pod;
  };

  static std::string violation(const Bounds& bounds, const Resources& requests,
                               const Resources& limits);

  std::map<std::string, std::map<std::string, Range>> by_namespace_;
};

}  // namespace berth::kube
