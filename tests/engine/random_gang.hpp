#pragma once

#include <berth/scheduler.hpp>

#include <string>
#include <vector>

#include "generator.hpp"

namespace berth::test {

struct RandomGang {
  std::vector<Member> members;
  std::vector<reference::Request> containers;  // in the order of the members
  std::string text;
};

// `adjust` may change each member's request.
template <class Adjust = void (*)(reference::Request&)>
RandomGang random_gang(
    Generator& generate, Scheduler& scheduler, std::size_t size,
    const Adjust& adjust = [](reference::Request&) {}) {
  RandomGang gang;
  while (gang.containers.size() < size) {
    reference::Request request = generate.request();
    if (generate.one_in(12)) request.node = generate.some_node();
    adjust(request);
    const std::size_t count = 1 + generate.below(size - gang.containers.size());
    Request asked = to_berth(request);
    asked.strategy = static_cast<Strategy>(generate.below(4));
    gang.members.push_back(
        {.request = scheduler.prepare(asked), .count = count, .node = request.node});
    gang.containers.insert(gang.containers.end(), count, request);
    gang.text += "\n" + std::to_string(count) + " of " + request.text();
  }
  return gang;
}

}  // namespace berth::test
