#pragma once

// The properties of a <configuration>, as Hadoop reads them: at any depth, the last of a name wins
// unless an earlier one is final, an empty value is no value, and ${name} stands for another.

#include "queues/xml.hpp"

#include <map>
#include <optional>
#include <set>
#include <string>

namespace berth::queues {

class Properties {
 public:
  Properties(const XmlFile& file, Findings& findings);

  // Null if it has no value. What is asked for here is what text() has.
  const Source* get(const std::string& name);
  // Without making it part of text().
  std::optional<Source> peek(const std::string& name);
  bool flag(const std::string& name);

  [[nodiscard]] std::string text() const;

 private:
  void add_all(const XmlFile& file, const Element& parent);
  void add(const XmlFile& file, const Element& property);
  Source expanded(const Source& value);
  std::string meaning_of(const std::string& variable, const Origin& origin);
  std::optional<std::string> from_environment(std::string_view reference, const Origin& origin);

  Findings& findings_;
  std::map<std::string, Source> all_;
  std::set<std::string> final_;
  std::map<std::string, Source> used_;
  std::size_t substituted_bytes_ = 0;
};

}  // namespace berth::queues
