#include <berth/error.hpp>
#include <berth/operations.hpp>

#include <fmt/core.h>

#include <algorithm>

#include "request_options.hpp"
#include "terminal.hpp"

namespace berth::tools {
namespace {

// "gpu=0+1"
std::string devices_text(const DeviceIndexes& devices) {
  std::vector<std::string> resources;
  for (const auto& [name, indexes] : devices) {
    std::string& text = resources.emplace_back(name);
    for (const auto& index : indexes)
      text += fmt::format("{}{}", index == indexes[0] ? '=' : '+', index);
  }
  return joined(resources);
}

// "worker=8", for the members that have that tag; or "8", for all.
void set_min_count(std::string_view text, std::vector<Member>& gang) {
  const std::size_t equals = text.rfind('=');
  const bool names_tag = equals != std::string_view::npos;
  const std::string_view tag = names_tag ? text.substr(0, equals) : "";
  const std::size_t least = whole_number(names_tag ? text.substr(equals + 1) : text, UINT32_MAX);
  bool found = false;
  for (Member& member : gang) {
    if (names_tag && std::ranges::count(member.request.request().tags, tag) == 0) continue;
    member.min_count = least;
    found = true;
  }
  if (!found) {
    throw Error(ErrorCode::invalid_argument,
                fmt::format("--min-count: no entry of the spec has the tag '{}'", tag));
  }
}

void print_placed(const Outcome& outcome, bool dry_run) {
  if (!outcome.placed()) return print_lines(outcome.explanation());
  TextTable table{{"ID", "NODE", "TAGS", "DEVICES?"}};
  for (const Allocation& each : outcome.allocations)
    table.add({each.id, each.node, joined(each.tags), devices_text(each.devices)});
  table.print();
  fmt::print("{} {}{}\n", styled(Style::green, dry_run ? "Would place" : "Placed"),
             counted(outcome.allocations.size(), "container"),
             outcome.evicted.empty() ? "" : ", evicting " + shortened(outcome.evicted));
}

Status run_place(TableCommand& command) {
  std::string spec;
  std::vector<std::string> min_counts;
  std::vector<std::string> ids;
  std::string node;
  Request common;
  PlaceOptions options;
  command.add("SPEC", "TAG(COUNT),EXPRESSION entries, separated by colons", spec);
  declare_request(command, common);
  command.require("--app");
  declare_preferences(command, common);
  command.add("--within SCOPE", "Keep the gang in one domain, such as one rack", options.within);
  command.add("--compact SCOPE,...", "Keep it as close as it can be; the narrowest scope first",
              options.compact);
  command.add("--min-count [TAG=]N,...", "Place as many as fit, and at least N", min_counts);
  command.add("--lease-ms MS", "Release them after this, unless confirmed",
              [&](const std::string& text) {
                options.lease = std::chrono::milliseconds{whole_number(text, UINT32_MAX)};
              });
  command.add("--evict ID,...", "Release these if, and only if, it succeeds", options.evict);
  command.add("--precedence N", "Its own: the higher may preempt the lower (0)",
              [&](const std::string& text) { common.precedence = signed_number(text); });
  command.flag("--preempt", "If it does not fit, evict what has a lower precedence",
               options.preempt);
  command.add("--may-evict ID,...", "If it does not fit, evict what it must of these",
              options.may_evict);
  command.add("--ids ID,...", "One for each container. A repeat then changes nothing", ids);
  command.add("--node NODE", "Take this node, if it passes", node);
  command.flag("--dry-run", "Show a placement, and change nothing", options.dry_run);
  command.parse();

  Scheduler scheduler{command.open(options.dry_run, common.app)};
  auto gang = scheduler.prepare_spec(spec, common, ids);
  for (Member& member : gang) member.node = node;
  for (const auto& text : min_counts) set_min_count(text, gang);
  for (const Member& member : gang) print_warnings(member.request.warnings());
  const Outcome outcome = scheduler.place(gang, options);
  command.json ? print(to_json(outcome)) : print_placed(outcome, options.dry_run);
  return done_if(outcome.placed());
}

const Subcommand place_command{
    "place", run_place, "Place a gang of containers: all of them or none",
    "berth place prod 'zk(3),notin,node,zk:hbase(5),in,rack,zk' --app hbase\n"
    "berth place prod 'web(20)' --app shop --resources cpu=2 --spread rack:web --dry-run\n"
    "berth place prod 'worker(32)' --app train --resources gpu=8 --within rack --min-count 8\n"
    "berth place prod 'api(2)' --app shop --resources cpu=8 --precedence 10 --preempt"};

}  // namespace
}  // namespace berth::tools
