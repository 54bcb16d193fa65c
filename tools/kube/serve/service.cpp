#include "service.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include "kube/client/reflector.hpp"
#include "kube/scheduler/leader_elector.hpp"
#include "kube/scheduler/pod_scheduler.hpp"
#include "server.hpp"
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

Routes probes(const Monitor& monitor, const Table& table, const LeaderElector* elector) {
  Routes routes;
  routes["/healthz"] = [] { return Response{.body = "ok\n"}; };
  routes["/readyz"] = [&monitor, elector]() -> Response {
    if (const std::string failure = elector ? elector->failure() : ""; !failure.empty())
      return {.status = 503, .body = fmt::format("the Lease: {}\n", failure)};
    if (monitor.standing_by) return {.body = "standing by\n"};
    const WatchStatus* behind = monitor.behind();
    if (behind == nullptr) return {.body = "ok\n"};
    return {.status = 503, .body = fmt::format("not caught up with {}\n", behind->resource)};
  };
  routes["/metrics"] = [&] {
    return Response{.body = monitor.metrics(table.stats()), .type = "text/plain; version=0.0.4"};
  };
  return routes;
}

// Threads inherit the mask, so this comes before any is started.
sigset_t hold_back_signals() {
  std::signal(SIGPIPE, SIG_IGN);
  sigset_t ending;
  sigemptyset(&ending);
  sigaddset(&ending, SIGINT);
  sigaddset(&ending, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &ending, nullptr);
  return ending;
}

void check_name(std::string_view option, const std::string& name) {
  if (is_object_name(name)) return;
  throw Error(ErrorCode::invalid_argument,
              fmt::format("{} {} is not a Kubernetes name", option, quote(name)));
}

class Service {
 public:
  Service(const Options& options, Api& api, const Address& address, Table table,
          const sigset_t& ending)
      : options_(options),
        api_(api),
        address_(address),
        table_(std::move(table)),
        ending_(ending),
        binder_(table_, api, monitor_) {}

  void schedule() {
    declare_watches(monitor_);
    if (options_.leader_elect) return schedule_when_elected();
    const Server server(address_, probes(monitor_, table_, nullptr));
    lead([] { return Clock::time_point::max(); }, [] { return false; });
  }

 private:
  // Returns false if `is_over` ends the wait. In a quiet cluster there is no write that would
  // release an expired lease, so this does.
  bool wait_for_signal(const std::function<bool()>& is_over) const {
    constexpr timespec interval{.tv_sec = 0, .tv_nsec = 100'000'000};
    while (sigtimedwait(&ending_, nullptr, &interval) < 0) {
      if (is_over()) return false;
      try {
        table_.wait(0, {});
      } catch (const Error& error) {
        log(error.what());
      }
    }
    api_.stop_waiting();
    return true;
  }

  // With an election, no earlier Binding is in flight. Without one, some may be.
  void lead(const ApiDispatcher::Deadline& may_send_until, const std::function<bool()>& is_over) {
    release_leftovers(table_, /*places=*/options_.leader_elect);
    PodScheduler scheduler(table_, api_, binder_, monitor_, options_.scheduler_name,
                           options_.overdue, may_send_until);
    Mirror mirror(table_,
                  {.rack_label = options_.rack_label,
                   .log = log,
                   .on_waiting = std::bind_front(&PodScheduler::on_pod_change, &scheduler)});
    const auto reflectors = start_reflectors(api_, mirror, monitor_);
    const std::jthread deciding([&](const std::stop_token& stop) { scheduler.run(stop, mirror); });
    wait_for_signal(is_over);
  }

  // A standby mirrors nothing: only a list that is taken after the election is sure to be whole.
  void schedule_when_elected() {
    LeaderElector elector(api_, options_.lease_namespace, options_.scheduler_name);
    monitor_.standing_by = true;
    const Server server(address_, probes(monitor_, table_, &elector));
    std::atomic<bool> is_lost = false;
    std::jthread candidate([&](const std::stop_token& stop) {
      if (!elector.acquire(stop)) return;
      monitor_.standing_by = false;
      is_lost = !elector.keep_renewing(stop);
    });
    if (!wait_for_signal([&] { return !monitor_.standing_by; })) {
      lead([&] { return elector.may_send_until(); }, [&] { return is_lost.load(); });
    }
    candidate = {};
    if (is_lost) throw Error(ErrorCode::conflict, "the Lease is no longer ours");
    if (!binder_.is_in_doubt()) elector.release();
  }

  const Options& options_;
  Api& api_;
  Address address_;
  Table table_;
  sigset_t ending_;
  Monitor monitor_;
  Binder binder_;
};

}  // namespace

void serve(const Options& options) {
  const sigset_t ending = hold_back_signals();
  const std::vector<Level> levels = read_levels(options.levels);
  check_name("--scheduler-name", options.scheduler_name);
  check_name("--lease-namespace", options.lease_namespace);
  Api api(load_client_config(options.config),
          std::chrono::ceil<std::chrono::milliseconds>(
              std::chrono::duration<double>(options.timeout_s)));
  const Address address = read_listening_address(options.listen);

  const Table table = open_or_create(options.table);
  declare_levels(table, levels);
  Service(options, api, address, table, ending).schedule();
}

}  // namespace berth::kube
