#include "fast_reading.hpp"

#include <berth/error.hpp>

namespace berth::kube {
namespace {

// ---- The items of a list

constexpr std::string_view blanks = " \t\n";
// A Pod or a Node may have no kind.
constexpr std::array numerous_kinds{"", "Pod", "Node", "PersistentVolume", "PersistentVolumeClaim"};

constexpr auto is_special = [] {
  std::array<bool, 256> table{};
  for (const unsigned char each : std::string_view("{}[]\\")) table[each] = true;
  return table;
}();

// Returns the offset of the next bracket or brace that is in no string, or else the text's size.
std::size_t next_bracket(std::string_view text, std::size_t at) {
  for (bool in_string = false; at < text.size(); ++at) {
    const char each = text[at];
    in_string = in_string != (each == '"');
    if (!is_special[static_cast<unsigned char>(each)]) continue;
    if (each == '\\') {
      ++at;
    } else if (!in_string) {
      return at;
    }
  }
  return text.size();
}

// To kubectl, the last of a repeated key counts, and 1.0 is an integer. `keys` is scratch space.
bool is_unambiguous(simdjson::dom::element value, std::vector<std::string_view>& keys) {
  if (simdjson::dom::array list; value.get(list) == simdjson::SUCCESS) {
    for (const simdjson::dom::element item : list) {
      if (!is_unambiguous(item, keys)) return false;
    }
  } else if (simdjson::dom::object object; value.get(object) == simdjson::SUCCESS) {
    const auto first = static_cast<std::ptrdiff_t>(keys.size());
    for (const auto [key, member] : object) {
      if (!is_unambiguous(member, keys)) return false;
      keys.push_back(key);
    }
    const auto by_size = [](std::string_view key) { return std::pair(key.size(), key); };
    std::ranges::sort(keys.begin() + first, keys.end(), {}, by_size);
    if (std::adjacent_find(keys.begin() + first, keys.end()) != keys.end()) return false;
    keys.resize(first);
  }
  return value.type() != simdjson::dom::element_type::DOUBLE;
}

// `opening` is a document up to a list in it. Returns nothing unless that list is its `items`, and
// then the kind that they have if the document is a typed list.
std::optional<std::string> kind_of_items(std::string_view opening, simdjson::dom::parser& parser) {
  const std::string_view key = opening.substr(0, opening.find_last_not_of(" \t\n:") + 1);
  simdjson::dom::element list;
  if (!key.ends_with("\"items\"") ||
      parser.parse(std::string(opening) + "[]}").get(list) != simdjson::SUCCESS ||
      !list["items"].is_array()) {
    return std::nullopt;
  }
  std::string_view kind;
  if (list["kind"].get(kind) != simdjson::SUCCESS || !kind.ends_with("List")) return "";
  return std::string(kind.substr(0, kind.size() - 4));
}

// ---- Runs of replicas

// Replicas differ in these fields. Each is either read by replica_of(), or not read at all.
bool is_replicas_own(std::string_view parent, std::string_view key) {
  const auto is = [&](auto... keys) { return ((key == std::string_view(keys)) || ...); };
  if (parent == "metadata")
    return is("name", "uid", "resourceVersion", "creationTimestamp", "managedFields");
  if (parent == "spec") return is("nodeName");
  if (parent == "status") return is("startTime", "hostIP", "hostIPs", "podIP", "podIPs");
  if (parent == "conditions") return is("lastTransitionTime");
  return (parent == "containerStatuses" || parent == "initContainerStatuses") &&
         is("containerID", "state", "lastState", "restartCount");
}

// Each text follows its size, so values that differ have outlines that differ.
void add_text(std::string_view text, std::string& outline) {
  const std::size_t size = text.size();
  outline.append(reinterpret_cast<const char*>(&size), sizeof size).append(text);
}

void add_outline(simdjson::dom::element value, std::string_view name, std::string& outline) {
  using simdjson::dom::element_type;
  outline += static_cast<char>(value.type());
  if (value.type() == element_type::OBJECT) {
    for (const auto [key, member] : simdjson::dom::object(value)) {
      if (is_replicas_own(name, key)) continue;
      add_outline(member, key, outline);
      add_text(key, outline);
    }
    outline += '}';
  } else if (value.type() == element_type::ARRAY) {
    for (const simdjson::dom::element item : simdjson::dom::array(value))
      add_outline(item, name, outline);
    outline += ']';
  } else if (value.type() == element_type::STRING) {
    // The API server gives each pod's token a volume with a random name.
    const auto text = std::string_view(value);
    add_text(name == "name" && text.starts_with("kube-api-access-") ? "" : text, outline);
  } else {
    add_text(simdjson::minify(value), outline);
  }
}

// Returns nothing if what the pod has of its own would change how the rest is read.
std::optional<Replica> replica_of(const Replica& last, const JsonValue& object) try {
  const JsonValue metadata = object["metadata"];
  const PodName name{last.shared->space, metadata["name"].required_string(),
                     metadata["uid"].string()};
  Replica pod = last;
  pod.id = name.id();
  pod.node = object["spec"]["nodeName"].string();
  pod.resource_version = metadata["resourceVersion"].scalar();
  pod.created = read_time(metadata["creationTimestamp"]).value_or(Instant());
  pod.started = read_time(object["status"]["startTime"]);
  const bool are_alike = !name.uid.empty() && !last.id.ends_with('/') &&
                         pod.node.empty() == last.node.empty() && last.shared->problem.empty();
  return are_alike ? std::optional(std::move(pod)) : std::nullopt;
} catch (const Error&) {
  return std::nullopt;
}

bool has_limits(const JsonValue& spec) {
  const auto is_limited = [](const JsonValue& of) { return !of["resources"]["limits"].is_null(); };
  return is_limited(spec) || std::ranges::any_of(containers_of(spec), is_limited);
}

Health health_of(const JsonValue& status) {
  if (status["phase"].text() == "Pending") return Health::pending;
  const auto says_unready = [](const JsonValue& each) {
    return each["type"].text() == "Ready" && each["status"].text() != "True";
  };
  return std::ranges::any_of(status["conditions"].items(), says_unready) ? Health::unready
                                                                         : Health::ready;
}

Pod read_whole(const JsonValue& object) {
  // A pod that a person wrote has not been through the API server.
  const ReadMode mode = object["metadata"]["uid"] ? ReadMode::whole : ReadMode::manifest;
  Pod pod;
  read_object(object, mode, pod);
  try_reading(mode, pod.problem, [&] {
    pod.health = pod.node.empty() ? Health::pending : health_of(object["status"]);
    if (has_limits(object["spec"])) pod.limits = sum_limits(object, mode);
  });
  return pod;
}

}  // namespace

std::string take_list_items(std::string_view text, const ItemVisitor& visit) {
  simdjson::dom::parser parser;
  std::vector<std::string_view> keys;
  std::optional<std::string> usual_kind;
  std::string rest;
  std::size_t copied = 0;
  const auto take = [&](std::size_t start, std::string_view item) {
    simdjson::dom::element root;
    if (parser.parse(item.data(), item.size()).get(root) != simdjson::SUCCESS) return;
    std::string_view kind = *usual_kind;
    if (root["kind"].get(kind) == simdjson::INCORRECT_TYPE ||
        root["items"].error() == simdjson::SUCCESS)
      return;
    keys.clear();
    if (std::ranges::count(numerous_kinds, kind) == 0 || !is_unambiguous(root, keys)) return;
    visit(std::string(kind), {root, "body", JsonValue::Manner::kubernetes}, start);
    const std::size_t comma = text.find_first_not_of(blanks, copied);
    const bool continues_run =
        text[comma] == ',' && text.find_first_not_of(blanks, comma + 1) == start;
    if (!continues_run) rest.append(text, copied, start - copied).append("null");
    const std::size_t from = continues_run ? copied : start;
    copied = start + item.size();
    rest.append(std::ranges::count(text.substr(from, copied - from), '\n'), '\n');
  };
  std::array<std::size_t, 3> starts{};  // These are of the document, the list and the item.
  std::size_t depth = 0;
  for (std::size_t at = 0; (at = next_bracket(text, at)) < text.size(); ++at) {
    if (text[at] == '{' || text[at] == '[') {
      if (depth == 1) usual_kind = kind_of_items(text.substr(starts[0], at - starts[0]), parser);
      if (depth < starts.size()) starts[depth] = at;
      ++depth;
    } else if (depth > 0) {
      --depth;
      if (depth == 2 && usual_kind && text[starts[1]] == '[')
        take(starts[2], text.substr(starts[2], at + 1 - starts[2]));
    }
  }
  return rest.append(text, copied);
}

void SavedPodReader::read(const JsonValue& object, std::vector<Replica>& pods) {
  next_outline_.clear();
  add_outline(object.element(), {}, next_outline_);
  // A pod with claims keeps its UID in the part that would be shared, so two must share it first.
  const bool continues_run = pods.size() >= 2 && pods.back().shared == pods.end()[-2].shared;
  std::optional<Replica> pod;
  if (continues_run && next_outline_ == outline_) pod = replica_of(pods.back(), object);
  if (!pod) pod.emplace(read_whole(object), pods.empty() ? nullptr : &pods.back());
  pods.push_back(std::move(*pod));
  std::swap(outline_, next_outline_);
}

}  // namespace berth::kube
