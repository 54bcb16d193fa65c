#pragma once

// The lines of a dump and of the change feed.

#include <berth/cluster.hpp>
#include <berth/resource_request.hpp>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace berth::wire {

// The operation that makes the record exactly this, whatever it was.
std::string operation_for(const Node& node);
std::string operation_for(const Level& level);
std::string operation_for(const Partition& partition);
std::string operation_for(const Application& application);
std::string operation_for(const Allocation& allocation);
std::string operation_for(const Constraint& constraint);
std::string operation_for(const QueueState& state);
std::string operation_for(const Quota& quota);
std::string operation_for(const Budget& budget);
// Whether the reply to an `ask` lists all that its application has outstanding.
enum class AskReply : std::uint8_t { listing, quiet };
// As many as it takes for each to be within the limits.
std::vector<std::string> operations_for(const Ask& ask, AskReply reply);

std::string update_to(const Allocation& allocation);
std::string removal_of(const Constraint& constraint);
std::string removal_of(std::string_view op, std::string_view name, std::string_view null_field);
// An operation with one field, which names its subject.
std::string operation_on(std::string_view op, std::string_view field, std::string_view subject);

// The same operations in the fewest lines that the limits on a line and on a batch allow.
std::vector<std::string> batched(std::vector<std::string> operations);

}  // namespace berth::wire
