#pragma once

// These options describe a container.

#include <berth/request.hpp>

#include <string>

#include "command.hpp"

namespace berth::tools {

// These read "cpu=2", "app=web" and "-5".
void add_resource(Resources& resources, const std::string& text);
void add_label(ContainerLabels& labels, const std::string& text);
std::int32_t signed_number(std::string_view text);

// Adds options for all of a request but its expression and its preferences.
void declare_request(Command& command, Request& request);
// Adds the options that only a placement looks at.
void declare_preferences(Command& command, Request& request);

}  // namespace berth::tools
