#include "queues/properties.hpp"

#include <berth/limits.hpp>

#include "names.hpp"

#include <fmt/core.h>

#include <cstdlib>
#include <filesystem>

namespace berth::queues {
namespace {

Element as_property(const std::string& name, const document::Field& value) {
  return {.tag = "property",
          .line = value.line(),
          .attributes = {{"name", name}},
          .children = {{.tag = "value", .texts = {{value.text(), value.line()}}}}};
}

// The first of these keys that `map` has, or else the first.
document::Field any_of(const document::Field& map, std::initializer_list<const char*> keys) {
  const auto* key = std::ranges::find_if(keys, [&](auto each) { return !map[each].is_null(); });
  return map[key == keys.end() ? *keys.begin() : *key];
}

// The scheduler sees the properties of yarn-site too, and its own win.
void add_classifications(const document::Field& list, Element& configuration) {
  for (const std::string_view wanted : {"yarn-site", "capacity-scheduler"}) {
    for (const auto& entry : list.is_map() ? std::vector{list} : list.items()) {
      if (any_of(entry, {"Classification", "classification"}).text() != wanted) continue;
      const auto values = any_of(entry, {"Properties", "properties", "ConfigurationProperties"});
      for (const auto& value : values.entries())
        configuration.children.push_back(as_property(value.key(), value));
    }
  }
}

// A list of one comes without its brackets.
void add_properties(const document::Field& top, Element& configuration) {
  if (top.is_list() || !any_of(top, {"Classification", "classification"}).is_null())
    return add_classifications(top, configuration);
  if (!top["Configurations"].is_null())
    return add_classifications(top["Configurations"], configuration);
  const document::Field holder = top["configuration"].is_map() ? top["configuration"] : top;
  const document::Field list = any_of(holder, {"property", "properties"});
  if (!top["scheduler"].is_null())
    top.refuse(
        "this is the scheduler's state: its configuration is at /ws/v1/cluster/scheduler-conf");
  if (list.is_null())
    list.refuse("is missing, so this is not a scheduler-conf; rules alone have no queue tree");
  for (const auto& entry : list.is_map() ? std::vector{list} : list.items()) {
    const document::Field name = any_of(entry, {"name", "key"});
    if (name.is_null()) name.refuse("is missing");
    configuration.children.push_back(as_property(name.text(), entry["value"]));
  }
}

}  // namespace

XmlFile read_properties_json(const Source& source, Findings& findings) {
  XmlFile file{.name = source.file(), .root = {.tag = "configuration", .line = 1}};
  const auto add = [&](const auto& top) { add_properties(document::Field(top), file.root); };
  try {
    document::read_json(source.text(), {.document = add});
  } catch (const Error& error) {
    findings.fail({source.file()}, error.what());
  }
  return file;
}

Properties::Properties(const XmlFile& file, const Files& files, Findings& findings)
    : files_(files), findings_(findings) {
  add_all(file, file.root);
}

void Properties::add_all(const XmlFile& file, const Element& element) {
  if (local_name(element) == "include") return include(file, element);
  if (local_name(element) == "property") add(file, element);
  for (const Element& child : element.children) add_all(file, child);
}

void Properties::include(const XmlFile& file, const Element& element) {
  const Origin origin = file.origin(element);
  const std::string_view href = element.attribute("href");
  if (!files_.follows_includes)
    findings_.fail(origin, "only the command follows an xi:include: merge the file into this one");
  if (href.empty() || href.find(':') < href.find('/'))
    findings_.fail(origin, "an xi:include needs a path as its href, and no URL is ever fetched");
  const std::string path = file.beside(href);
  const auto fallback = std::ranges::find(element.children, "fallback", local_name);
  std::error_code cause;
  const auto type = std::filesystem::status(path, cause).type();
  if (type == std::filesystem::file_type::not_found && fallback != element.children.end())
    return add_all(file, *fallback);
  if (type != std::filesystem::file_type::regular) {
    findings_.fail(origin, fmt::format("cannot include {}: {}", quote(path),
                                       cause ? cause.message() : "it is not a regular file"));
  }
  ++include_depth_;
  const XmlFile included = open_included(path, origin);
  add_all(included, included.root);
  --include_depth_;
}

XmlFile Properties::open_included(const std::string& path, const Origin& origin) {
  constexpr std::size_t most_depth = 16;
  constexpr std::size_t most_files = 1000;
  if (include_depth_ > most_depth) {
    findings_.fail(
        origin, fmt::format("the includes go round in a circle, or nest over {} deep", most_depth),
        ErrorCode::limit);
  }
  const Source source = files_.open(path);
  XmlFile included = read_xml(source, findings_);
  // Entities can make a file larger than its text.
  included_bytes_ += std::max(source.text().size(), to_xml(included.root).size());
  if (++included_files_ > most_files || included_bytes_ > limits::queue_file_bytes) {
    findings_.fail(origin,
                   fmt::format("the includes are past the limit of {} files or {} bytes in all",
                               most_files, limits::queue_file_bytes),
                   ErrorCode::limit);
  }
  return included;
}

void Properties::add(const XmlFile& file, const Element& property) {
  const auto part = [&](const char* tag) {
    Source found(file.name);
    found.append(property.attribute(tag), property.line);
    for (const Element* each : property.all(tag)) {
      if (Source text = file.text(*each); !text.text().empty()) found = std::move(text);
    }
    return found;
  };
  const std::string name(trim(part("name").text()));
  if (final_.contains(name)) return;
  if (Source value = part("value"); !value.text().empty())
    all_.insert_or_assign(name, std::move(value));
  const Source finality = part("final");
  if (finality.text() == "true") {
    final_.insert(name);
  } else if (parse_flag(finality.text()).value_or(false)) {
    findings_.warn(finality.at(0),
                   fmt::format("{} is not final: Hadoop takes only 'true', and not {}", quote(name),
                               quote(finality.text())));
  }
}

const Source* Properties::get(const std::string& name) {
  const auto entry = all_.find(name);
  if (entry == all_.end()) return nullptr;
  if (!used_.contains(name)) used_.emplace(name, expanded(entry->second));
  return &used_.at(name);
}

std::optional<Source> Properties::peek(const std::string& name) {
  const auto entry = all_.find(name);
  return entry == all_.end() ? std::nullopt : std::optional(expanded(entry->second));
}

bool Properties::flag(const std::string& name) {
  const Source* value = get(name);
  if (value == nullptr || trim(value->text()).empty()) return false;
  const auto flag = parse_flag(value->text());
  if (!flag) {
    findings_.warn(value->at(0), fmt::format("{} is {}, which is taken as false", quote(name),
                                             quote(trim(value->text()))));
  }
  return flag.value_or(false);
}

std::optional<std::size_t> Properties::number(const std::string& name) {
  const Source* value = get(name);
  if (value == nullptr) return std::nullopt;
  const std::string_view digits = trim(value->text());
  if (const auto number = parse_number<std::size_t>(digits)) return number;
  findings_.fail(value->at(0), fmt::format("{} is not a number: {}", name, quote(digits)));
}

std::string Properties::text() const {
  Element configuration{.tag = "configuration"};
  for (const auto& [name, value] : used_) {
    const std::string trimmed(trim(value.text()));
    configuration.children.push_back(
        {.tag = "property",
         .children = {{.tag = "name", .texts = {{name}}},
                      {.tag = "value", .texts = {{trimmed.empty() ? " " : trimmed}}}}});
  }
  return to_xml(configuration);
}

// The innermost goes first.
Source Properties::expanded(const Source& value) {
  constexpr int most_substitutions = 20;  // Hadoop's own limit
  std::string text(value.text());
  for (int done = 0;; ++done) {
    const auto close = text.find('}', text.find("${"));
    if (close == std::string::npos) break;
    const auto open = text.rfind("${", close);
    const std::string meaning = meaning_of(text.substr(open + 2, close - open - 2), value.at(open));
    substituted_bytes_ += meaning.size();
    if (done == most_substitutions || substituted_bytes_ > limits::queue_file_bytes) {
      findings_.fail(value.at(0), "${...} goes round in a circle, or makes too much text");
    }
    text.replace(open, close - open + 1, meaning);
  }
  if (text == value.text()) return value;
  Source result(value.file());
  result.append(text, value.line(0));
  return result;
}

std::string Properties::meaning_of(const std::string& variable, const Origin& origin) {
  const bool is_environment = variable.starts_with("env.");
  if (auto value = is_environment ? from_environment(variable.substr(4), origin) : std::nullopt)
    return *value;
  if (const auto named = all_.find(variable); named != all_.end()) {
    substituted_.insert(variable);
    return std::string(named->second.text());
  }
  const char* why = is_environment ? " is not set here: set it as the ResourceManager has it"
                                   : " is not a property of this file";
  findings_.fail(origin, quote("${" + variable + '}') + why);
}

// NAME, NAME-DEFAULT, or NAME:-DEFAULT, which also stands in for an empty value.
std::optional<std::string> Properties::from_environment(std::string_view reference,
                                                        const Origin& origin) {
  const std::size_t dash = reference.find('-');
  std::string name(reference.substr(0, dash));
  const bool shuns_empty = dash != std::string_view::npos && name.ends_with(':');
  if (shuns_empty) name.pop_back();
  const char* value = std::getenv(name.c_str());
  if (value != nullptr && (*value != '\0' || !shuns_empty)) return value;
  if (dash == std::string_view::npos) return std::nullopt;
  findings_.warn(
      origin, quote(name) +
                  " is not set here, so its default is taken. The ResourceManager may have it set");
  return std::string(reference.substr(dash + 1));
}

}  // namespace berth::queues
