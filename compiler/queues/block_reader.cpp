// Rules as blocks of key=value pairs. Line breaks mean no more than blanks, and # starts a comment.
//
//   rule:                                  rule=nested {
//     type=user  matches=*                   parent="root.users"
//     queue={ parent=root.users              outer=%primary_group  outer_create=true
//             leaf=%user[create] }           inner=%user           inner_create=true
//     fallthrough=true                     }

#include <fmt/core.h>

#include "names.hpp"
#include "queues/readers.hpp"

namespace berth::queues {
namespace {

class BlockReader {
 public:
  BlockReader(const Source& source, Findings& findings)
      : source_(source), findings_(findings), rest_(source.text()) {}

  std::vector<WrittenRule> read() && {
    for (skip_blanks(); !rest_.empty(); skip_blanks()) {
      const std::size_t start = offset();
      const std::string key = word();
      if (key == "rule" && accept(':')) {
        open_rule(start);
      } else if (key == "rule") {
        nested_rule(start);
      } else if (rules_.empty()) {
        fail("'rule:'");
      } else {
        pair(key);
      }
      rules_.back().origin =
          source_.rule(rules_.size(), source_.text().substr(start_, end_ - start_));
    }
    return std::move(rules_);
  }

 private:
  [[nodiscard]] std::size_t offset() const { return source_.text().size() - rest_.size(); }

  [[noreturn]] void fail(std::string_view expected) {
    skip_blanks();
    const std::string found = rest_.empty() ? "the end" : quote(rest_.substr(0, rest_.find('\n')));
    findings_.fail(source_.at(offset()), fmt::format("expected {}, but found {}", expected, found));
  }

  void skip_blanks() {
    while (!rest_.empty() && (rest_[0] == '#' || blanks.find(rest_[0]) != std::string_view::npos)) {
      rest_.remove_prefix(rest_[0] == '#' ? std::min(rest_.find('\n'), rest_.size()) : 1);
    }
  }

  std::string take(std::size_t count) {
    std::string taken(rest_.substr(0, count));
    rest_.remove_prefix(taken.size());
    end_ = offset();
    return taken;
  }

  bool accept(char wanted) {
    skip_blanks();
    return rest_.starts_with(wanted) && !take(1).empty();
  }

  void expect(char wanted) {
    if (!accept(wanted)) fail(fmt::format("'{}'", wanted));
  }

  std::string word() {
    if (accept('"')) {
      std::string quoted = take(rest_.find_first_of("\"\n"));
      if (!rest_.starts_with('"')) fail("a closing quote");
      take(1);
      return quoted;
    }
    std::string bare = take(rest_.find_first_of(" \t\r\n=:{},\""));
    if (bare.empty()) fail("a name");
    return bare;
  }

  std::string value() {
    std::string list = word();
    while (accept(',')) list += ',' + word();
    if (accept('/')) fail("one value, not a choice of several");
    return list;
  }

  void add(std::string key, std::string text) {
    rules_.back().add({.key = std::move(key), .value = std::move(text), .is_word = true},
                      findings_);
  }

  void open_rule(std::size_t start) {
    start_ = start;
    rules_.push_back({.origin = source_.rule(rules_.size() + 1, source_.text().substr(start, 0))});
    check_rule_count(rules_.back().origin, findings_);
  }

  void pair(const std::string& key) {
    expect('=');
    if (accept('{')) return members(key);
    add(key, value());
  }

  void members(const std::string& object) {
    rules_.back().add({.key = object, .kind = document::Value::Kind::map}, findings_);
    while (!accept('}')) {
      if (rest_.empty()) fail("'}'");
      const std::string key = word();
      expect('=');
      add(fmt::format("{}.{}", object, key), value());
    }
  }

  // The queue of the block that it is in; or, standing alone, a rule for everyone.
  void nested_rule(std::size_t start) {
    expect('=');
    skip_blanks();
    if (!rest_.starts_with("nested")) fail("nested or nested_user");
    take(std::string_view(rest_.starts_with("nested_user") ? "nested_user" : "nested").size());
    expect('{');
    if (rules_.empty() || rules_.back().find("queue") != nullptr) {
      open_rule(start);
      add("type", "user");
      add("matches", "*");
    }
    members("queue");
  }

  const Source& source_;
  Findings& findings_;
  std::string_view rest_;
  std::vector<WrittenRule> rules_;
  std::size_t start_ = 0;  // of the last rule's text
  std::size_t end_ = 0;
};

}  // namespace

Chain read_block_rules(const Source& source, Findings& findings) {
  return compile_rules(BlockReader(source, findings).read(), Dialect::extended, findings);
}

}  // namespace berth::queues
