#include "service.hpp"

#include <microhttpd.h>
#include <netdb.h>

#include <csignal>

#include "descriptor.hpp"
#include "kube/client/reflector.hpp"
#include "kube/scheduler/leader_elector.hpp"
#include "kube/scheduler/pod_scheduler.hpp"
#include "text.hpp"

namespace berth::kube {
namespace {

// ---- Probes and scrapes

struct Probed {
  const Monitor& monitor;
  const Table& table;
  const LeaderElector* elector;  // It is null if there is no election.
};

struct Response {
  int status = 200;
  std::string body{};
  const char* type = "text/plain; charset=utf-8";
};

Response answer_probe(const Probed& probed, std::string_view method, std::string_view path) try {
  const auto& [monitor, table, elector] = probed;
  if (method != "GET" && method != "HEAD") return {.status = 404};
  if (path == "/healthz") return {.body = "ok\n"};
  if (path == "/metrics")
    return {.body = monitor.metrics(table.stats()), .type = "text/plain; version=0.0.4"};
  if (path != "/readyz") return {.status = 404};
  if (const std::string failure = elector ? elector->failure() : ""; !failure.empty())
    return {.status = 503, .body = fmt::format("the Lease: {}\n", failure)};
  if (monitor.standing_by) return {.body = "standing by\n"};
  const WatchStatus* behind = monitor.behind();
  if (behind == nullptr) return {.body = "ok\n"};
  return {.status = 503, .body = fmt::format("not caught up with {}\n", behind->resource)};
} catch (const std::exception& error) {
  log(fmt::format("{}: {}", path, error.what()));
  return {.status = 500, .body = fmt::format("{}\n", error.what())};
}

// The reply is queued as soon as the head has come. So no body is read, and the connection closes.
MHD_Result on_request(void* probed, MHD_Connection* connection, const char* path,
                      const char* method, const char* /*version*/, const char* /*body*/,
                      std::size_t* /*unread*/, void** /*context*/) noexcept {
  auto [status, body, type] = answer_probe(*static_cast<const Probed*>(probed), method, path);
  const std::unique_ptr<MHD_Response, void (*)(MHD_Response*)> message(
      MHD_create_response_from_buffer(body.size(), body.data(), MHD_RESPMEM_MUST_COPY),
      MHD_destroy_response);
  if (!message) return MHD_NO;
  MHD_add_response_header(message.get(), "Content-Type", type);
  return MHD_queue_response(connection, status, message.get());
}

// Reads "HOST:PORT", or ":PORT" for every address that the machine has. An IPv6 socket takes IPv4's
// callers too, but a kernel may have been started without IPv6.
Address read_listening_address(const std::string& text) {
  if (text.rfind(':') != 0) return read_address(text);
  const int probe = socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (probe != -1) close(probe);
  return read_address((probe == -1 ? "0.0.0.0" : "[::]") + text);
}

using Server = std::unique_ptr<MHD_Daemon, void (*)(MHD_Daemon*)>;

// The server has a thread of its own. It takes the port, or any free one for 0, and logs which.
Server start_server(Address address, Probed& probed) {
  constexpr unsigned idle_timeout_s = 10;
  const std::string failure = "cannot listen on " + address.text();
  addrinfo wanted{};
  wanted.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  const std::string port = std::to_string(address.port);
  if (const int error = getaddrinfo(address.host.c_str(), port.c_str(), &wanted, &found))
    throw Error(ErrorCode::system, failure + ": " + gai_strerror(error));
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);
  Server server(nullptr, MHD_stop_daemon);
  for (; found != nullptr && !server; found = found->ai_next) {
    const MHD_FLAG family = found->ai_family == AF_INET6 ? MHD_USE_DUAL_STACK : MHD_NO_FLAG;
    server.reset(MHD_start_daemon(MHD_USE_AUTO_INTERNAL_THREAD | family, address.port, nullptr,
                                  nullptr, on_request, &probed, MHD_OPTION_SOCK_ADDR,
                                  found->ai_addr, MHD_OPTION_CONNECTION_TIMEOUT, idle_timeout_s,
                                  MHD_OPTION_END));
  }
  tools::checked(server ? 0 : -1, failure);
  address.port = MHD_get_daemon_info(server.get(), MHD_DAEMON_INFO_BIND_PORT)->port;
  log("listening on " + address.text());
  return server;
}

// ---- Scheduling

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
