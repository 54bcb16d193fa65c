#include "role_groups.hpp"

#include <fmt/ranges.h>

#include <set>

#include "constraint/expression_parser.hpp"
#include "constraint/selector_parser.hpp"
#include "stackable.hpp"
#include "taints.hpp"

namespace berth::roles {
namespace {

using document::Field;
using document::Value;
using document::within;
using Keys = std::span<const std::string_view>;

constexpr auto role_keys = std::to_array<std::string_view>(
    {"selectors", "roleGroups", "config", "constraint", "tolerations"});
constexpr auto group_keys =
    std::to_array<std::string_view>({"selector", "config", "instances", "replicas",
                                     "instancesPerNode", "constraint", "tolerations"});
// Stackable's resources also have these keys. Only their own reading looks inside them.
constexpr auto operator_keys =
    std::to_array<std::string_view>({"configOverrides", "envOverrides", "cliOverrides",
                                     "podOverrides", "jvmArgumentOverrides", "roleConfig"});
// These parts of a Stackable group's `config` replace its role's whole.
constexpr auto stackable_rules = std::to_array<MergeRule>(
    {{"nodeSelector"}, {"nodeAffinity"}, {"podAffinity"}, {"podAntiAffinity"}, {"selectors"}});

bool is_among(std::string_view key, Keys keys) {
  return std::ranges::find(keys, key) != keys.end();
}

bool has_groups(const Value& value) {
  return value.find("selectors") != nullptr || value.find("roleGroups") != nullptr;
}

// Finds what would be a role but for the key above its groups. Passing over a misspelt role would
// release its instances.
bool resembles_role(const Value& value) {
  const auto is_group = [](const Value& group) {
    return !group.anchored && std::ranges::any_of(group.children(), [](const Value& entry) {
      return entry.key != "config" && is_among(entry.key, group_keys);
    });
  };
  return std::ranges::any_of(value.children(), [&](const Value& child) {
    return !child.anchored && std::ranges::any_of(child.children(), is_group);
  });
}

// Holds the entries of a role or a group by key, each known and each once.
class Settings {
 public:
  explicit Settings(Keys known) : known_(known) {}

  void add(const Field& field) {
    if (is_among(field.key(), operator_keys)) return;
    if (!is_among(field.key(), known_))
      field.refuse(fmt::format("unknown field; expected one of {}", fmt::join(known_, ", ")));
    std::string key = field.key();
    if (key == "replicas") key = "instances";
    if (key == "roleGroups") key = "selectors";
    if (const auto [first, added] = fields_.emplace(key, field); !added) {
      field.refuse(fmt::format("says again what {} on line {} says", quote(first->second.key()),
                               first->second.line()));
    }
  }

  // Null counts as absent.
  [[nodiscard]] const Field* find(const std::string& key) const {
    const auto found = fields_.find(key);
    return found == fields_.end() || found->second.is_null() ? nullptr : &found->second;
  }

 private:
  Keys known_;
  std::map<std::string, Field> fields_;
};

// In lower case, k, m, g and t are the JVM's binary units. The rest is as in Kubernetes.
Quantity read_memory(std::string_view text) {
  constexpr std::string_view jvm_units = "kmgt";
  const std::string_view bare = text.substr(0, text.size() - (text.ends_with('b') ? 1 : 0));
  const auto unit = bare.find_first_not_of("0123456789.");
  if (unit == 0 || bare.empty() || unit != bare.size() - 1) return text;
  const auto power = jvm_units.find(bare.back());
  if (power == std::string_view::npos) return text;
  return std::string(bare.substr(0, unit)) + "KMGT"[power] + "i";
}

// This is what a role hands down, or a group ends up with.
struct Inheritance {
  Group group{};
  Value config = document::make_map({});
  Value plain_config = config;
  bool is_stackable = false;
};

class Reader {
 public:
  explicit Reader(const std::string& source) : document_{.source = source} {}

  Document read(std::string_view text) && {
    const document::Receiver receiver{[this](const Value& root) { add_document(Field(root)); }};
    const auto first = text.find_first_not_of(" \t\n{");
    const bool json = first != std::string_view::npos && text[first] == '"' &&
                      text.substr(0, first).find('{') != std::string_view::npos;
    (json ? document::read_json : document::read_yaml)(text, receiver);
    if (cluster_lines_.empty()) {
      refuse(
          "there is no role: a role is a map with `selectors` or `roleGroups`, at the top "
          "level or under `spec`");
    }
    std::set<std::string> seen;  // A role's fields are read again for each of its groups.
    std::erase_if(document_.warnings, [&](const auto& each) { return !seen.insert(each).second; });
    return std::move(document_);
  }

 private:
  // A manifest may have other resources beside those with roles.
  void add_document(const Field& root) {
    document::refuse_yarn_service(root);
    if (root["items"].is_list() && !root["kind"].is_null()) {
      for (const Field& item : root["items"].items()) add_document(item);
      return;
    }
    const bool under_spec = root["spec"].is_map() && !has_groups(root["spec"].value());
    const bool in_resource = under_spec || !root["apiVersion"].is_null();
    tag_lines_.clear();
    const Field spec = under_spec ? root["spec"] : root;
    for (const Field& entry : spec.entries()) {
      if (entry.key().starts_with("x-") || entry.key().starts_with('.')) continue;
      if (!has_groups(entry.value())) {
        pass_over(entry, in_resource);
        continue;
      }
      if (tag_lines_.empty()) begin_cluster(in_resource ? read_identity(root) : Identity(), entry);
      add_role(spec, entry);
    }
  }

  void begin_cluster(Identity identity, const Field& first_role) {
    identity_ = std::move(identity);
    if (!cluster_lines_.empty() && (identity_.key().empty() || cluster_lines_.contains(""))) {
      first_role.refuse(
          "an earlier document has roles too: give each a metadata.name, or its own file");
    }
    const auto [first, added] = cluster_lines_.emplace(identity_.key(), first_role.line());
    if (added) return;
    first_role.refuse(
        fmt::format("its resource has the kind and the name of the one on line {}", first->second));
  }

  void pass_over(const Field& entry, bool in_resource) {
    if (entry.value().anchored || entry.key() == "objectOverrides") return;
    if (!in_resource || entry.value().find("config") != nullptr) {
      document_.warn(entry, "is not a role, as it has no `selectors` or `roleGroups`: ignored");
    }
    if (resembles_role(entry.value())) {
      entry.refuse("a role's groups go under `selectors` or `roleGroups`");
    }
  }

  void add_role(const Field& spec, const Field& field) {
    claim_tag(field, field.key());
    Settings settings(role_keys);
    for (const Field& entry : field.entries()) settings.add(entry);
    Inheritance role{
        .group = {.role = field.key(), .cluster = identity_.key()},
        .is_stackable = identity_.is_stackables && field.value().find("roleGroups") != nullptr};
    if (!role.group.cluster.empty()) role.group.labels[cluster_label] = role.group.cluster;
    inherit(role, settings);
    if (const Field* groups = settings.find("selectors")) {
      for (const Field& group : groups->entries()) add_group(spec, field, group, role);
    }
  }

  void add_group(const Field& spec, const Field& role, const Field& field, Inheritance inherited) {
    Group& group = inherited.group;
    group.name = field.key();
    within(field, [&] { check_tag("a group's name", group.name); });
    claim_tag(field, group.tag());

    Settings settings(group_keys);
    for (const Field& entry : field.entries()) settings.add(entry);
    if (field.value().find("selector") != nullptr) {
      group.selector = read_selector(field["selector"], settings);
    }
    if (const Field* count = settings.find("instances")) group.instances = read_count(*count, 0);
    if (const Field* cap = settings.find("instancesPerNode")) group.per_node = read_count(*cap, 1);
    inherit(inherited, settings);
    group.config = document::to_json(inherited.config, true);
    group.plain_config = document::to_json(inherited.plain_config, true);
    if (inherited.is_stackable) {
      apply_stackable({identity_, spec, role, field, inherited.config}, document_, group);
      if (group.instances && settings.find("instancesPerNode") == nullptr)
        group.per_node = max_instances;
    }

    if (!group.instances) group.labels[every_node_label];
    instances_ += group.instances.value_or(0);
    within(field, [&] {
      check_limit("instances", instances_, max_instances);
      check_limit("role groups", document_.groups.size() + 1, max_groups);
    });
    document_.groups.push_back(std::move(group));
  }

  // Whatever belongs to the group but is indented under its selector goes to `settings`.
  std::string read_selector(const Field& field, Settings& settings) {
    if (field.is_null()) field.refuse("is empty: write {} to match every node");
    if (!field.is_map()) return checked_selector(field, field.text());
    std::vector<Value> own;
    std::string strays;
    for (const Field& entry : field.entries()) {
      if (entry.key() == "selector" || !is_among(entry.key(), group_keys)) {
        own.push_back(entry.value());
        continue;
      }
      settings.add(entry);
      strays += (strays.empty() ? "" : ", ") + entry.key();
    }
    if (!strays.empty())
      document_.warn(field, "has " + strays + " indented under it: read as the group's");
    return checked_selector(field, document::to_json(document::make_map(std::move(own)), false));
  }

  void inherit(Inheritance& heir, const Settings& settings) {
    if (const Field* constraint = settings.find("constraint")) {
      heir.group.constraints.push_back({constraint->text(), document_.place_of(*constraint)});
    }
    if (const Field* list = settings.find("tolerations")) add_tolerations(*list, heir.group);
    const Field* config = settings.find("config");
    if (config == nullptr) return;
    read_amount((*config)["cores"], "cpu", heir.group.resources);
    if (const Field memory = (*config)["memory"]; !memory.is_null()) {
      const std::string& text = memory.text();
      heir.group.resources["memory"] = within(memory, [&] { return read_memory(text); });
    }
    for (const auto* key : {"affinity", "resources"}) {
      if (const Field unused = (*config)[key]; !unused.is_null() && !heir.is_stackable) {
        document_.warn(unused,
                       "is only passed on: this is not a Stackable resource's `roleGroups`");
      }
    }
    heir.plain_config = overlay(heir.plain_config, config->value());
    heir.config = heir.is_stackable ? overlay(heir.config, config->value(), stackable_rules)
                                    : heir.plain_config;
  }

  // Role "a-b" with group "c" and role "a" with group "b-c" would share their ids.
  void claim_tag(const Field& field, const std::string& tag) {
    within(field, [&] { check_tag("the name", tag); });
    if (const auto [first, added] = tag_lines_.emplace(tag, field.line()); !added) {
      field.refuse(fmt::format("comes to the name {}, as does line {}: rename one", quote(tag),
                               first->second));
    }
  }

  Document document_;
  std::map<std::string, std::size_t> cluster_lines_;
  Identity identity_;  // These two are of the resource that is being read.
  std::map<std::string, std::size_t> tag_lines_;
  std::size_t instances_ = 0;
};

}  // namespace

std::size_t read_count(const Field& field, std::size_t least) {
  std::string_view text = field.text();
  if (text.ends_with(".0")) text.remove_suffix(2);
  std::size_t count = 0;
  const auto [end, failure] = std::from_chars(text.begin(), text.end(), count);
  if (failure == std::errc::result_out_of_range || count > max_instances) {
    field.refuse(fmt::format("the limit is {}", max_instances), ErrorCode::limit);
  }
  // YAML 1.1 reads a leading zero as octal, and 1.2 does not.
  const bool padded = text.size() > 1 && text.starts_with('0');
  if (failure != std::errc() || end != text.end() || count < least || padded) {
    field.refuse(fmt::format("expected a whole number from {} up, not {}", least, quote(text)));
  }
  return count;
}

void add_tolerations(const Field& list, Group& group) {
  for (const Field& each : list.items()) {
    const std::string test = each["operator"].text();
    if (!test.empty() && test != "Equal" && test != "Exists")
      each["operator"].refuse("expected Equal or Exists");
    group.tolerations.push_back({each["key"].text(), test == "Exists", each["value"].text()});
    if (each["effect"].text().empty()) continue;
    const auto* effect = std::ranges::find(effect_names, each["effect"].text());
    if (effect == effect_names.end()) each["effect"].refuse("is not the effect of a taint");
    group.tolerations.back().effect = static_cast<TaintEffect>(effect - effect_names.begin());
  }
}

void read_amount(const Field& field, const std::string& resource, Resources& amounts) {
  if (field.is_null()) return;
  const std::string& text = field.text();
  amounts[resource] = within(field, [&] { return Quantity(text); });
}

std::string checked_selector(const Field& field, std::string text) {
  within(field, [&] { constraint::parse_selector(text); });
  return text;
}

Value overlay(const Value& base, const Value& top, std::span<const MergeRule> rules) {
  if (top.kind == Value::Kind::null) return base;
  const auto rule = std::ranges::find(rules, top.key, &MergeRule::key);
  const bool by_key = rule == rules.end() && top.kind == Value::Kind::map;
  const bool by_item =
      rule != rules.end() && !rule->item_key.empty() && top.kind == Value::Kind::list;
  if (base.kind != top.kind || !(by_key || by_item)) return top;
  std::vector<Value> children;
  std::map<std::string, std::size_t> positions;
  for (const Value* layer : {&base, &top}) {
    for (const Value& child : layer->children()) {
      const auto [at, added] = positions.emplace(
          by_key ? child.key : Field(child)[rule->item_key].text(), children.size());
      if (added) {
        children.push_back(child);
      } else {
        children[at->second] = overlay(children[at->second], child, rules);
      }
    }
  }
  Value merged = top;
  merged.shared_children = std::make_shared<const std::vector<Value>>(std::move(children));
  return merged;
}

Document read_document(std::string_view bytes, const std::string& source) {
  return document::within(source, [&] { return Reader(source).read(bytes); });
}

constraint::Tree parse_constraints(const Group& group, std::span<const std::string> levels,
                                   std::vector<std::string>& warnings) {
  constraint::Tree all;
  for (const WrittenConstraint& written : group.constraints) {
    auto parsed = document::within(written.place, [&] {
      return constraint::parse_expression(written.text, {.levels = levels});
    });
    for (const auto& warning : parsed.warnings) {
      std::string placed = written.place + ": " + warning;
      if (std::ranges::count(warnings, placed) == 0) warnings.push_back(std::move(placed));
    }
    all.children.push_back(std::move(parsed.tree));
  }
  return all;
}

}  // namespace berth::roles
