#include "queues/properties.hpp"

#include <berth/limits.hpp>

#include <fmt/core.h>

#include <cstdlib>

namespace berth::queues {

Properties::Properties(const XmlFile& file, Findings& findings) : findings_(findings) {
  add_all(file, file.root);
}

void Properties::add_all(const XmlFile& file, const Element& parent) {
  for (const Element& element : parent.children) {
    if (element.tag.ends_with("include")) {
      findings_.warn(file.origin(element), "an included file is not read: merge it into this one");
      continue;
    }
    if (element.tag == "property") add(file, element);
    add_all(file, element);
  }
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
  if (is_environment) {
    if (auto value = from_environment(std::string_view(variable).substr(4), origin)) return *value;
  }
  if (const auto named = all_.find(variable); named != all_.end())
    return std::string(named->second.text());
  findings_.fail(origin,
                 quote("${" + variable + '}') +
                     (is_environment ? " is not set here: set it as the ResourceManager has it"
                                     : " is not a property of this file"));
}

// NAME, NAME-DEFAULT, or NAME:-DEFAULT, which also stands in for an empty value.
std::optional<std::string> Properties::from_environment(std::string_view reference,
                                                        const Origin& origin) {
  const std::size_t dash = reference.find('-');
  std::string name(reference.substr(0, dash));
  const bool shuns_empty = dash != std::string_view::npos && name.ends_with(':');
  if (shuns_empty) name.pop_back();
  if (const char* value = std::getenv(name.c_str());
      value != nullptr && (*value != '\0' || !shuns_empty))
    return value;
  if (dash == std::string_view::npos) return std::nullopt;
  findings_.warn(
      origin,
      fmt::format(
          "{} is not set here, so its default is taken. The ResourceManager may have it set",
          quote(name)));
  return std::string(reference.substr(dash + 1));
}

}  // namespace berth::queues
