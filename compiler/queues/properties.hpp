#pragma once

// The properties of a <configuration>, as Hadoop reads them: at any depth, the last of a name wins
// unless an earlier one is final, an empty value is no value, and ${name} stands for another. An
// included file counts as if it stood in the place of its xi:include.

#include "queues/readers.hpp"

namespace berth::queues {

// The full name of one of the Capacity Scheduler's properties, or of one of a queue's.
inline std::string capacity_key(std::string_view name) {
  return "yarn.scheduler.capacity." + std::string(name);
}
inline std::string capacity_key(std::string_view path, std::string_view name) {
  return capacity_key(path).append(".").append(name);
}

class Properties {
 public:
  Properties(const XmlFile& file, const Files& files, Findings& findings);

  // Null if it has no value. What is asked for here is what text() has.
  const Source* get(const std::string& name);
  // Without making it part of text().
  std::optional<Source> peek(const std::string& name);
  bool flag(const std::string& name);
  std::optional<std::size_t> number(const std::string& name);

  [[nodiscard]] const std::map<std::string, Source>& all() const { return all_; }
  [[nodiscard]] bool has_read(const std::string& name) const {
    return used_.contains(name) || substituted_.contains(name);
  }
  [[nodiscard]] std::string text() const;

 private:
  void add_all(const XmlFile& file, const Element& element);
  void include(const XmlFile& file, const Element& element);
  XmlFile open_included(const std::string& path, const Origin& origin);
  void add(const XmlFile& file, const Element& property);
  Source expanded(const Source& value);
  std::string meaning_of(const std::string& variable, const Origin& origin);
  std::optional<std::string> from_environment(std::string_view reference, const Origin& origin);

  const Files& files_;
  Findings& findings_;
  std::map<std::string, Source> all_;
  std::set<std::string> final_;
  std::set<std::string> substituted_;
  std::map<std::string, Source> used_;
  std::size_t substituted_bytes_ = 0;
  std::size_t include_depth_ = 0;
  std::size_t included_files_ = 0;
  std::size_t included_bytes_ = 0;
};

}  // namespace berth::queues
