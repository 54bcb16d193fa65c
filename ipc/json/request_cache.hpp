#pragma once

// A program that speaks JSON cannot keep a PreparedRequest, and asks the same few things again and
// again. Compiling costs several times as much as answering, so the compiled form is kept for it.

#include <berth/scheduler.hpp>

#include <cstddef>
#include <unordered_map>

namespace berth::json {

class RequestCache {
 public:
  PreparedRequest prepare(Scheduler& scheduler, const Request& request);

 private:
  struct Hash {
    std::size_t operator()(const Request& request) const;
  };

  std::unordered_map<Request, PreparedRequest, Hash> kept_;
};

}  // namespace berth::json
