#pragma once

// What the API server and kube-scheduler send, as plain values. JSON that is malformed or of the
// wrong shape throws ErrorCode::syntax.

#include <berth/quantity.hpp>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace berth::kube {

struct NodeObject {
  std::string name{};
  std::string json{};
};

// Opens the id of every pod's allocation. Those without it are some other scheduler's.
inline constexpr std::string_view pod_id_prefix = "pod/";

// A name is used again by the pod's successor, so the id has the UID too.
std::string pod_id(std::string_view space, std::string_view name, std::string_view uid);

struct Pod {
  std::string id{};
  std::string space{};    // its namespace
  std::string node{};     // empty until it is bound
  bool finished = false;  // succeeded or failed
  Resources requests{};   // as kube-scheduler adds them up, and none of them zero

  bool annotated = false;  // with any key under "berth/"
  std::vector<std::string> tags{};
  std::string constraint{};
  std::string prefer{};
  std::string problem{};  // an unknown annotation, or a request that is out of range

  friend bool operator==(const Pod&, const Pod&) = default;
};

// One reply to a list. `Object` is NodeObject or Pod.
template <class Object>
struct Page {
  std::vector<Object> items{};
  std::string resource_version{};
  std::string next{};  // empty on the last page
};

template <class Object>
Page<Object> read_page(std::string_view json);

enum class Change : std::uint8_t { put, removed, bookmark, error };

// One line of a watch.
template <class Object>
struct Event {
  Change change = Change::bookmark;
  Object object{};
  std::string resource_version{};
  int status = 0;  // of an error, as in HTTP
  std::string message{};
};

template <class Object>
Event<Object> read_event(std::string_view json);

// What the body of a refusal says: a Status object's message, or else the text itself.
std::string refusal_message(std::string_view body);

// The arguments of `filter` and `prioritize`.
struct Offer {
  Pod pod{};
  std::vector<std::string> nodes{};
  bool whole_nodes = false;               // not `nodeCacheCapable`, so the reply needs them back
  std::vector<std::string> node_texts{};  // then, the JSON of each
};

Offer read_offer(std::string_view json);

// The arguments of `bind`. Its names are safe in a URL.
struct Binding {
  std::string space{};
  std::string name{};
  std::string uid{};
  std::string node{};
};

Binding read_binding(std::string_view json);

}  // namespace berth::kube
