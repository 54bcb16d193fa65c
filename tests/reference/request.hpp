#pragma once

// Requests as the reference model understands them. They are never parsed: they are built as
// structures, and print the text that Berth is given.

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace reference {

using Names = std::set<std::string>;
using Amounts = std::map<std::string, std::int64_t>;

inline constexpr std::int64_t no_bound = 2'147'483'647;

// One part of a label selector.
struct Requirement {
  enum class Test : std::uint8_t { exists, missing, in, notin, above, below };

  Test test = Test::exists;
  std::string key{};
  Names values{};
  std::int64_t number = 0;

  [[nodiscard]] std::string text() const;
};

// Which containers a term counts.
struct Target {
  enum class Space : std::uint8_t { unwritten, self, not_self, all, app_id, app_tag };

  Space space = Space::unwritten;
  std::string owner{};  // an application's id or tag
  std::string tag{};    // empty: those that meet the requirements
  std::vector<Requirement> requirements{};

  [[nodiscard]] std::string text() const;
};

// The default is the AND of nothing, which is no constraint.
struct Expression {
  enum class Kind : std::uint8_t { in, notin, cardinality, at_most, has, lacks, all_of, any_of };

  Kind kind = Kind::all_of;
  std::string scope{};  // empty: an attribute of the node, spelt `key=value`
  std::vector<Target> targets{};
  std::int64_t min = 0;
  std::int64_t max = 0;
  std::string key{};
  Names values{};
  std::vector<Expression> parts{};

  [[nodiscard]] std::string text() const;
  [[nodiscard]] bool counts_containers() const;
  // The terms of the top-level AND, each with one target at most.
  [[nodiscard]] std::vector<Expression> conjuncts() const;
};

struct Spread {
  std::string scope{};
  Target target{};
  std::int32_t max_skew = 1;
  bool soft = false;
  std::int32_t min_domains = 1;
  std::optional<bool> honors_affinity{};
  std::optional<bool> honors_taints{};
};

// A taint, or a toleration. In that, an empty field matches any.
struct Taint {
  std::string key{};
  std::string value{};
  std::string effect{};
};

struct Score {
  std::string function{};  // or an operator; empty for a number
  double number = 0;
  std::string name{};  // of a resource, or a scope
  Target target{};
  Expression expression{};
  std::vector<Score> parts{};

  [[nodiscard]] std::string text() const;
};

struct Request {
  std::string app{};
  Names tags{};
  Expression expression{};
  std::vector<Requirement> selector{};
  Amounts resources{};
  std::string partition{};
  bool bootstrap = false;
  bool guard = false;
  std::vector<Spread> spreads{};
  std::string node{};  // the only one that it will take, if any
  std::map<std::string, std::string> labels{};
  std::vector<Taint> tolerations{};
  std::int32_t precedence = 0;

  [[nodiscard]] std::string owner() const { return app.empty() ? "default" : app; }
  [[nodiscard]] std::string selector_text() const;
  // All of it on one line, for the message of a failed test.
  [[nodiscard]] std::string text() const;
};

}  // namespace reference
