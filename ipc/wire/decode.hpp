#pragma once

// From fields to the library's plain values. Only types are checked here: what a name or an
// expression may be is for the library to say.

#include <berth/cluster.hpp>
#include <berth/request.hpp>
#include <berth/resource_request.hpp>

#include <string_view>

#include "reader.hpp"

namespace berth::wire {

inline constexpr std::string_view node_fields =
    "name rack partition labels capacity schedulable devices taints";
inline constexpr std::string_view allocation_fields =
    "id app node tags resources expression selector bootstrap guard lease_expiry_ms locality "
    "priority request_id labels precedence partition spread prefer strategy score tolerations "
    "devices within evicted started_ms replaced_itself";
// A request is these and `app`.
inline constexpr std::string_view request_fields =
    "tags labels expression selector resources partition bootstrap spread score tolerations "
    "ignore_cordon";
// A member is a request and these.
inline constexpr std::string_view member_fields =
    "count min_count ids node guard prefer strategy precedence";

void decode(const Value& value, Labels& labels);
void decode(const Value& value, ContainerLabels& labels);
void decode(const Value& value, Resources& resources);
void decode(const Value& value, DeviceCounts& devices);
void decode(const Value& value, DeviceIndexes& devices);
void decode(const Value& value, std::vector<Taint>& taints);
void decode(const Value& value, std::vector<Count>& counts);

NodeUpdate decode_node(const Fields& fields);
Application decode_application(const Fields& fields);
QueueState decode_queues(const Fields& fields);
// Without its expression, which may be null.
Constraint decode_constraint_key(const Fields& fields);
// `node` may be absent.
Allocation decode_allocation(const Fields& fields);
AllocationUpdate decode_update(const Fields& fields);
NodeFilter decode_node_filter(const Fields& fields);
AllocationFilter decode_filter(const Fields& fields);
// With a member's `guard`, `prefer`, `strategy` and `precedence`, if they are there.
Request decode_request(const Fields& fields);
// Of an object that has nothing else.
Request decode_lone_request(const Value& object);
PlaceOptions decode_place_options(const Fields& fields);
Quota decode_quota(const Fields& fields);
Budget decode_budget(const Fields& fields);
RebalanceOptions decode_rebalance_options(const Fields& fields);
ResourceRequest decode_resource_request(const Value& value);
ScheduleOptions decode_schedule_options(const Fields& fields);

}  // namespace berth::wire
