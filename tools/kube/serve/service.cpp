#include "service.hpp"

#include <csignal>

#include "kube/client/reflector.hpp"
#include "kube/scheduler/pod_scheduler.hpp"
#include "probes.hpp"
#include "text.hpp"

namespace berth::kube {
namespace {

// A scheduler's transactions are small and its table is seldom watched, so it has smaller rings.
Table open_or_create(const std::string& name) {
  try {
    return Table::open(name);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::not_found) throw;
  }
  return Table::create(name, {.journal_bytes = 8 << 20, .change_log_bytes = 1 << 20});
}

sigset_t ending_signals() {
  sigset_t ending;
  sigemptyset(&ending);
  sigaddset(&ending, SIGINT);
  sigaddset(&ending, SIGTERM);
  return ending;
}

void check_object_name(const std::string& option, const std::string& name) {
  if (!is_object_name(name)) refuse(option + ' ' + quote(name) + " is not a Kubernetes name");
}

// Returns false if `is_over` ends the wait. In a quiet cluster there is no write that would release
// an expired lease, so this does.
bool wait_for_signal(const Table& table, Api& api, const std::function<bool()>& is_over) {
  constexpr timespec interval{.tv_sec = 0, .tv_nsec = 100'000'000};
  const sigset_t ending = ending_signals();
  while (sigtimedwait(&ending, nullptr, &interval) < 0) {
    if (is_over()) return false;
    try {
      table.wait(0, {});
    } catch (const Error& error) {
      log(error.what());
    }
  }
  api.stop_waiting();
  return true;
}

// With an election, no earlier Binding is in flight. Without one, some may be.
void lead(const Options& options, const Table& table, Api& api, Monitor& monitor,
          const std::function<bool()>& is_over) {
  release_leftovers(table, /*places=*/options.leader_elect);
  PodScheduler scheduler(table, api, monitor, options.scheduler_name, options.overdue,
                         options.rack_label);
  const auto reflectors = start_reflectors(api, scheduler.mirror(), monitor);
  const std::jthread deciding([&](const std::stop_token& stop) { scheduler.run(stop); });
  wait_for_signal(table, api, is_over);
}

// A standby mirrors nothing: only a list that is taken after the election is sure to be whole.
void lead_when_elected(const Options& options, const Table& table, Api& api, Monitor& monitor,
                       LeaderElector& elector) {
  std::atomic<bool> is_lost = false;
  std::jthread candidate([&](const std::stop_token& stop) {
    if (!elector.acquire(stop)) return;
    monitor.standing_by = false;
    is_lost = !elector.keep_renewing(stop);
  });
  if (!wait_for_signal(table, api, [&] { return !monitor.standing_by; }))
    lead(options, table, api, monitor, [&] { return is_lost.load(); });
  candidate = {};
  if (is_lost) throw Error(ErrorCode::conflict, "the Lease is no longer ours");
  elector.release();
}

}  // namespace

void serve(const Options& options) {
  // Threads inherit the mask, so this comes before any is started.
  const sigset_t ending = ending_signals();
  pthread_sigmask(SIG_BLOCK, &ending, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
  const std::vector<Level> levels = read_levels(options.levels);
  check_object_name("--scheduler-name", options.scheduler_name);
  check_object_name("--lease-namespace", options.lease_namespace);
  const std::chrono::duration<double> timeout(options.timeout_s);
  Api api(load_client_config(options.config), ceil<std::chrono::milliseconds>(timeout));
  const Address address = read_listening_address(options.listen);

  const Table table = open_or_create(options.table);
  declare_levels(table, levels);
  Monitor monitor{.standing_by = options.leader_elect};
  declare_watches(monitor);
  LeaderElector elector(api, options.lease_namespace, options.scheduler_name);
  Probed probed{monitor, table, options.leader_elect ? &elector : nullptr};
  const Server server = start_server(address, probed);
  if (options.leader_elect) return lead_when_elected(options, table, api, monitor, elector);
  lead(options, table, api, monitor, [] { return false; });
}

}  // namespace berth::kube
