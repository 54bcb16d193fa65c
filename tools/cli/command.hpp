#pragma once

// What a subcommand is. Each has a file that ends with its registration:
//
//   const Subcommand<Check> check{"check", "Audit a table", "berth check prod"};
//
// A name of two words, "roles plan", goes under the Group of the first.

#include <concepts>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace berth::tools {

// The exit status. A thrown exception is Status::error.
enum class Status : std::uint8_t { done = 0, no = 1, error = 2 };

// Where a subcommand declares its arguments. It keeps CLI11, which is slow to compile, in main.cpp.
//
// A `usage` is spelled as in a manual. Positional: "TABLE", "[FILE]", "FILE...". Options:
// "--app APP", "-l,--selector TEXT". A list, "--tags TAG,...", is split at commas and may be given
// several times.
class Arguments {
 public:
  // Called for each value. It may throw berth::Error.
  using Reader = std::function<void(const std::string&)>;

  virtual void add(std::string_view usage, std::string_view help, Reader read) = 0;
  virtual void flag(std::string_view name, std::string_view help, bool& value) = 0;
  // Makes an option that has been added, such as "--app", compulsory.
  virtual void require(std::string_view name) = 0;
  // At most one of these options, which have been added, may be given.
  virtual void exclusive(const std::vector<std::string>& names) = 0;
  // Adds --json. With it, an error is printed as JSON too.
  virtual void json(bool& value) = 0;

  void table(std::string& name);
  // Adds --encoding, for a subcommand that reads files through input.hpp.
  void encoding();
  void add(std::string_view usage, std::string_view help, std::string& value);
  void add(std::string_view usage, std::string_view help, std::vector<std::string>& values);
  void add(std::string_view usage, std::string_view help, double& value);
  template <std::integral Number>
  void add(std::string_view usage, std::string_view help, Number& value);

 protected:
  ~Arguments() = default;
};

// Throws unless `text` is a whole number from 0 to `max`.
std::uint64_t whole_number(std::string_view text, std::uint64_t max, int base = 10);

template <std::integral Number>
void Arguments::add(std::string_view usage, std::string_view help, Number& value) {
  add(usage, help, [&value](const std::string& text) {
    value = static_cast<Number>(whole_number(text, std::numeric_limits<Number>::max()));
  });
}

class Command {
 public:
  virtual ~Command() = default;
  virtual void declare(Arguments& arguments) = 0;
  virtual Status run() = 0;
};

struct Registration {
  std::string_view name{};
  std::string_view summary{};            // empty: not listed by --help
  std::string_view examples{};           // one a line
  std::unique_ptr<Command> (*make)(){};  // none for a group
};

std::vector<Registration>& registrations();

template <std::derived_from<Command> Kind>
struct Subcommand {
  Subcommand(std::string_view name, std::string_view summary, std::string_view examples) {
    registrations().push_back({name, summary, examples, []() -> std::unique_ptr<Command> {
                                 return std::make_unique<Kind>();
                               }});
  }
};

struct Group {
  Group(std::string_view name, std::string_view summary, std::string_view examples) {
    registrations().push_back({name, summary, examples});
  }
};

}  // namespace berth::tools
