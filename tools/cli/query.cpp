// These subcommands ask about a request, and change nothing.

#include <berth/compile.hpp>

#include <sstream>

#include "command.hpp"

namespace berth::tools {
namespace {

// The order has n2 before n10.
std::vector<std::string> sorted_names(const NodeSet& nodes) {
  auto names = nodes.names();
  std::sort(names.begin(), names.end(), [](const std::string& left, const std::string& right) {
    return strverscmp(left.c_str(), right.c_str()) < 0;
  });
  return names;
}

void print_summary(const NodeSet& nodes) {
  constexpr std::size_t shown = 40;
  if (nodes.empty()) {
    return fmt::print("{}. For the reasons, run 'berth explain' with the same arguments.\n",
                      styled(Style::red, "No node fits"));
  }
  fmt::print("{} {}: {}{}\n", styled(Style::green, counted(nodes.size(), "node")),
             nodes.size() == 1 ? "fits" : "fit", shortened(sorted_names(nodes), shown),
             nodes.size() > shown ? " (--all lists them)" : "");
}

void print_top(const TopNodes& top) {
  if (top.count == 0) return print_summary({});
  TextTable table{{"NODE", ">SCORE"}};
  for (std::size_t i = 0; i < top.nodes.size(); ++i)
    table.add({top.nodes[i], fmt::format("{:g}", top.scores[i])});
  table.print();
}

void print_node_set(const NodeSet& nodes, bool json, bool count, bool all) {
  if (json) {
    print(count ? reply(nodes.version()).field("count", nodes.size()).line() : to_json(nodes));
  } else if (count) {
    print(std::to_string(nodes.size()));
  } else if (all) {
    for (const auto& name : sorted_names(nodes)) print(printable(name));
  } else {
    print_summary(nodes);
  }
}

Status run_query(TableCommand& command) {
  Request request;
  std::optional<std::uint32_t> top;
  bool all = false;
  bool count = false;
  command.add("[EXPRESSION]", "A constraint expression", request.expression);
  command.add_request(request);
  command.flag("--all", "Print every name, one a line, and nothing else", all);
  command.flag("--count", "Print only how many nodes fit", count);
  command.add("--top N", "Show the best N by --score, with their scores", top);
  command.exclusive({"--all", "--count", "--top"});
  command.parse();

  Scheduler scheduler{command.open_to_read(request.app)};
  const auto prepared = scheduler.prepare(request);
  print_warnings(prepared.warnings());
  if (top) {
    const TopNodes best = scheduler.top(prepared, *top);
    command.json ? print(to_json(best)) : print_top(best);
    if (best.count != 0) return Status::done;
  } else {
    NodeSet nodes;
    count ? scheduler.query(prepared, nodes) : scheduler.query_with_names(prepared, nodes);
    print_node_set(nodes, command.json, count, all);
    if (!nodes.empty()) return Status::done;
  }
  const auto hints = scheduler.explain(prepared).hints;
  flush_output();
  for (const auto& hint : hints) fmt::print(stderr, "hint: {}\n", printable(hint));
  return Status::no;
}

Status run_explain(TableCommand& command) {
  Request request;
  std::string node;
  command.add("[EXPRESSION]", "A constraint expression", request.expression);
  command.add_request(request);
  command.add("--node NODE", "Also show what each constraint sees on this node", node);
  command.parse();

  Scheduler scheduler{command.open_to_read(request.app)};
  const auto prepared = scheduler.prepare(request);
  print_warnings(prepared.warnings());
  const Explanation explanation = scheduler.explain(prepared, node);
  command.json ? print(to_json(explanation))
               : print_lines((std::ostringstream{} << explanation).str());
  const auto fails = [](const Reason& reason) { return reason.on_node && !reason.on_node->holds; };
  return done_if(explanation.count != 0 && std::ranges::none_of(explanation.reasons, fails));
}

Status run_compile(Command& command) {
  std::string text;
  std::vector<std::string> levels;
  bool spec = false;
  bool selector = false;
  bool score = false;
  command.add("EXPRESSION", "A constraint expression", text);
  command.flag("--spec", "It is a placement spec", spec);
  command.flag("-l,--selector", "It is a Kubernetes label selector", selector);
  command.flag("--score", "It is a score", score);
  command.exclusive({"--spec", "--selector", "--score"});
  command.add("--level NAME,...", "Scopes that the table has beside node and rack", levels);
  command.add_json();
  command.parse();

  const auto compile = score ? compile_score : spec ? compile_spec : compile_expression;
  const auto [canonical, listing, warnings] =
      selector ? compile_selector(text) : compile(text, levels);
  if (command.json) {
    print(
        json_object("ok", true, "canonical", canonical, "listing", listing, "warnings", warnings));
  } else {
    print_warnings(warnings);
    fmt::print("{}\n\n", styled(Style::bold, printable(canonical)));
    print_lines(listing);
  }
  return Status::done;
}

const Subcommands query_commands{
    {"query", run_query, "Find the nodes where a container may go",
     "berth query prod 'notin,rack,zk' --app zk --tags zk\n"
     "berth query prod -l 'disk=ssd' --resources cpu=2,memory=4Gi\n"
     "berth query prod --score 'free(cpu) / capacity(cpu)' --top 5"},
    {"explain", run_explain, "Show every constraint in force, and how many nodes it rejects",
     "berth explain prod 'notin,rack,zk' --app zk --tags zk\n"
     "berth explain prod --app hbase --resources cpu=8 --node n17"},
    {"compile", run_compile, "Check a constraint; show its canonical form and bytecode",
     "berth compile 'and(notin,zone,zk : disk=ssd)' --level zone\n"
     "berth compile --spec 'zk(3),notin,node,zk:hbase(5),in,rack,zk'"}};

}  // namespace
}  // namespace berth::tools
