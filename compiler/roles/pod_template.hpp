#pragma once

// The parts of a Stackable group's pods that decide where they may go.

#include "role_groups.hpp"

namespace berth::roles {

// Gives the group, which has the operator's labels, its pods' other labels, resources and rules.
// `config` sizes the container named `product`, and the pod template `overrides` is laid over that.
void apply_pod_template(const document::Field& config, const document::Field& overrides,
                        const std::string& product, Document& out, Group& group);

}  // namespace berth::roles
