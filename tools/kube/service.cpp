#include "service.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include "document.hpp"
#include "extender.hpp"
#include "follower.hpp"
#include "server.hpp"

namespace berth::kube {
namespace {

std::vector<Level> read_levels(const std::vector<std::string>& pairs) {
  std::vector<Level> levels;
  for (const std::string& pair : pairs) {
    const std::size_t equals = pair.find('=');
    if (equals == std::string::npos) {
      throw Error(ErrorCode::invalid_argument,
                  fmt::format("--level {} is not NAME=LABEL", document::shown(pair)));
    }
    levels.push_back({.name = pair.substr(0, equals), .label = pair.substr(equals + 1)});
  }
  return levels;
}

Table open_or_create(const std::string& name) {
  try {
    return Table::open(name);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::not_found) throw;
  }
  return Table::create(name);
}

// With none asked for, and none in the table, there is still the one that every cluster has.
void declare_levels(const Table& table, std::vector<Level> levels) {
  if (levels.empty() && table.levels().items.empty()) {
    levels.push_back({.name = "zone", .label = "topology.kubernetes.io/zone"});
  }
  for (const Level& level : levels) Producer(table).put_level(level);
}

template <class Arguments>
Server::Handler verb(Extender& extender, std::string (Extender::*answer)(const Arguments&),
                     Arguments (*read)(std::string_view), Histogram& times, Counter& malformed) {
  return [&, answer, read](std::string_view body) -> Response {
    const Timer timer(times);
    Arguments arguments;
    try {
      arguments = read(body);
    } catch (const Error& error) {
      ++malformed;
      return {.status = 400, .body = fmt::format("{}\n", error.what())};
    }
    return {.body = (extender.*answer)(arguments), .type = "application/json"};
  };
}

void add_routes(Server& server, Extender& extender, Monitor& monitor, const Table& table) {
  Counter& malformed = monitor.bad_requests;
  server.post("/filter", verb(extender, &Extender::filter, read_offer, monitor.filter, malformed));
  server.post("/prioritize",
              verb(extender, &Extender::prioritize, read_offer, monitor.prioritize, malformed));
  server.post("/bind", verb(extender, &Extender::bind, read_binding, monitor.bind, malformed));
  server.get("/healthz", [](std::string_view) { return Response{.body = "ok\n"}; });
  server.get("/readyz", [&](std::string_view) -> Response {
    if (monitor.ready()) return {.body = "ok\n"};
    const Progress& behind = monitor.nodes.current ? monitor.pods : monitor.nodes;
    return {.status = 503, .body = fmt::format("not caught up with {}\n", behind.resource)};
  });
  server.get("/metrics", [&](std::string_view) {
    return Response{.body = monitor.metrics(table.stats()), .type = "text/plain; version=0.0.4"};
  });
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

// In a quiet cluster there is no write that would release an expired lease.
void reap_leases_until(const sigset_t& ending, const Table& table) {
  constexpr timespec interval{.tv_sec = 0, .tv_nsec = 250'000'000};
  while (sigtimedwait(&ending, nullptr, &interval) < 0) {
    try {
      table.wait(0, {});
    } catch (const Error& error) {
      log(error.what());
    }
  }
}

}  // namespace

void serve(const Options& options) {
  const sigset_t ending = hold_back_signals();
  const auto timeout = std::chrono::ceil<std::chrono::milliseconds>(
      std::chrono::duration<double>(options.timeout_s));
  const std::vector<Level> levels = read_levels(options.levels);
  Api api({.server = options.server,
           .token_file = options.token_file,
           .ca_file = options.ca_file,
           .timeout = timeout});
  const Address address = read_address(options.listen);

  const Table table = open_or_create(options.table);
  declare_levels(table, levels);
  Monitor monitor;
  Mirror mirror(table, options.rack_label);
  // A Binding may take the timeout to connect, again to be sent, and again to be answered.
  Extender extender(table, mirror, api, monitor, 4 * timeout);

  Server server(address,
                {.body_bytes = std::size_t{options.max_request_mib} << 20, .time = timeout});
  add_routes(server, extender, monitor, table);
  server.start();
  log("listening on " + server.address().text());
  if (!address.is_loopback()) log("warning: whoever can reach that address can bind pods");

  const std::jthread nodes(
      [&](const std::stop_token& stop) { follow<NodeObject>(stop, api, mirror, monitor.nodes); });
  const std::jthread pods(
      [&](const std::stop_token& stop) { follow<Pod>(stop, api, mirror, monitor.pods); });
  reap_leases_until(ending, table);
}

}  // namespace berth::kube
