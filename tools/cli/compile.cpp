#include <berth/compile.hpp>

#include <fmt/core.h>

#include "command.hpp"
#include "json_writer.hpp"
#include "terminal.hpp"

namespace berth::tools {
namespace {

class Compile final : public Command {
  void declare(Arguments& arguments) override {
    arguments.add("EXPRESSION", "A constraint expression", text_);
    arguments.flag("--spec", "It is a placement spec", spec_);
    arguments.flag("-l,--selector", "It is a Kubernetes label selector", selector_);
    arguments.flag("--score", "It is a score", score_);
    arguments.exclusive({"--spec", "--selector", "--score"});
    arguments.add("--level NAME,...", "Scopes that the table has beside node and rack", levels_);
    arguments.json(json_);
  }

  Status run() override {
    const Compiled compiled = compile();
    if (json_) {
      print(JsonWriter()
                .field("ok", true)
                .field("canonical", compiled.canonical)
                .field("listing", compiled.listing)
                .field("warnings", compiled.warnings));
    } else {
      print_warnings(compiled.warnings);
      fmt::print("{}\n\n", styled(Style::bold, printable(compiled.canonical)));
      print_lines(compiled.listing);
    }
    return Status::done;
  }

  [[nodiscard]] Compiled compile() const {
    if (selector_) return compile_selector(text_);
    if (score_) return compile_score(text_, levels_);
    return spec_ ? compile_spec(text_, levels_) : compile_expression(text_, levels_);
  }

  std::string text_;
  std::vector<std::string> levels_;
  bool spec_ = false;
  bool selector_ = false;
  bool score_ = false;
  bool json_ = false;
};

const Subcommand<Compile> compile{"compile",
                                  "Check a constraint; show its canonical form and bytecode",
                                  "berth compile 'and(notin,zone,zk : disk=ssd)' --level zone\n"
                                  "berth compile --spec 'zk(3),notin,node,zk:hbase(5),in,rack,zk'"};

}  // namespace
}  // namespace berth::tools
