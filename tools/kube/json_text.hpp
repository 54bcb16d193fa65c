#pragma once

#include <nlohmann/json.hpp>

#include <string>

#include "printable_json.hpp"

namespace berth::kube {

using Json = nlohmann::json;

inline std::string text_of(const Json& json) {
  return document::printable_json(json.dump(-1, ' ', false, Json::error_handler_t::replace));
}

}  // namespace berth::kube
