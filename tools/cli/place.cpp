#include <berth/error.hpp>
#include <berth/operations.hpp>

#include <fmt/core.h>

#include <algorithm>

#include "table_command.hpp"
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

class Place final : public TableCommand {
  void declare(Arguments& arguments) override {
    TableCommand::declare(arguments);
    arguments.add("SPEC", "TAG(COUNT),EXPRESSION entries, separated by colons", spec_);
    declare_request(arguments, common_);
    arguments.require("--app");
    declare_preferences(arguments, common_);
    arguments.add("--within SCOPE", "Keep the gang in one domain, such as one rack",
                  options_.within);
    arguments.add("--compact SCOPE,...", "Keep it as close as it can be; the narrowest scope first",
                  options_.compact);
    arguments.add("--min-count [TAG=]N,...", "Place as many as fit, and at least N", min_counts_);
    arguments.add("--lease-ms MS", "Release them after this, unless confirmed",
                  [this](const std::string& text) {
                    options_.lease = std::chrono::milliseconds{whole_number(text, UINT32_MAX)};
                  });
    arguments.add("--evict ID,...", "Release these if, and only if, it succeeds", options_.evict);
    arguments.add("--precedence N", "Its own: the higher may preempt the lower (0)",
                  [this](const std::string& text) { common_.precedence = signed_number(text); });
    arguments.flag("--preempt", "If it does not fit, evict what has a lower precedence",
                   options_.preempt);
    arguments.add("--may-evict ID,...", "If it does not fit, evict what it must of these",
                  options_.may_evict);
    arguments.add("--ids ID,...", "One for each container. A repeat then changes nothing", ids_);
    arguments.add("--node NODE", "Take this node, if it passes", node_);
    arguments.flag("--dry-run", "Show a placement, and change nothing", options_.dry_run);
  }

  Status run() override {
    const Table table = attach(options_.dry_run);
    warn_of_unknown_app(table, common_.app);
    Scheduler scheduler{table};
    auto gang = scheduler.prepare_spec(spec_, common_, ids_);
    for (Member& member : gang) member.node = node_;
    for (const auto& text : min_counts_) set_min_count(text, gang);
    for (const Member& member : gang) print_warnings(member.request.warnings());
    const Outcome outcome = scheduler.place(gang, options_);
    if (json) {
      fmt::print("{}\n", to_json(outcome));
    } else if (outcome.placed()) {
      show(outcome);
    } else {
      print_lines(outcome.explanation());
    }
    return outcome.placed() ? Status::done : Status::no;
  }

  void show(const Outcome& outcome) const {
    const auto has_devices = [](const Allocation& each) { return !each.devices.empty(); };
    std::vector<std::string> headings = {"ID", "NODE", "TAGS"};
    if (std::ranges::any_of(outcome.allocations, has_devices)) headings.emplace_back("DEVICES");
    TextTable table{headings};
    for (const Allocation& each : outcome.allocations) {
      std::vector cells = {each.id, each.node, joined(each.tags), devices_text(each.devices)};
      cells.resize(headings.size());
      table.add(std::move(cells));
    }
    table.print();
    fmt::print("{} {}{}\n", styled(Style::green, options_.dry_run ? "Would place" : "Placed"),
               counted(outcome.allocations.size(), "container"),
               outcome.evicted.empty() ? "" : ", evicting " + shortened(outcome.evicted));
  }

  std::string spec_;
  std::vector<std::string> min_counts_;
  std::vector<std::string> ids_;
  std::string node_;
  Request common_;
  PlaceOptions options_;
};

const Subcommand<Place> place{
    "place", "Place a gang of containers: all of them or none",
    "berth place prod 'zk(3),notin,node,zk:hbase(5),in,rack,zk' --app hbase\n"
    "berth place prod 'web(20)' --app shop --resources cpu=2 --spread rack:web --dry-run\n"
    "berth place prod 'worker(32)' --app train --resources gpu=8 --within rack --min-count 8\n"
    "berth place prod 'api(2)' --app shop --resources cpu=8 --precedence 10 --preempt"};

}  // namespace
}  // namespace berth::tools
