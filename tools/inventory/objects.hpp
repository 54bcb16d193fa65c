#pragma once

// The Kubernetes objects in a file, read as kubectl reads them, for `berth load` and `berth kube`.

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "document.hpp"

namespace berth::inventory {

// `kind` is the object's own, or else that of its typed list, or else empty.
using ObjectVisitor = std::function<void(const std::string& kind, const document::Field& object)>;

// The text has objects and lists of them, in one document or several. Returns the warnings.
std::vector<std::string> for_each_object(std::string_view text, bool is_json,
                                         const ObjectVisitor& visit);

// YAML may start with a brace too, but a bare word or a comment follows it.
bool looks_like_json(std::string_view text);

// `kubectl cluster-info dump` prints containers' logs between its lists, and a log may hold any
// bytes. This leaves only their line breaks, so that messages still name the right lines.
void cut_logs(std::string& text);

}  // namespace berth::inventory
