// This is the command line of berth-kube.

#include <CLI/CLI.hpp>

#include <clocale>

#include "input.hpp"
#include "kube/monitor.hpp"
#include "service.hpp"

// jemalloc reads this. Our threads are many and mostly wait, so arenas of their own would be waste.
extern "C" {
const char* malloc_conf = "narenas:1,tcache_max:1024";
}

namespace {

constexpr int error_status = 2;

void declare(CLI::App& app, berth::kube::Options& options) {
  const auto add = [&](const char* name, const char* value, auto& target, const char* help) {
    return app.add_option(name, target, help)->option_text(value);
  };
  add("TABLE", " ", options.table,
      "A shared-memory name, or a file's path if it has a slash. It is made if need be")
      ->required();
  add("--scheduler-name", "NAME", options.scheduler_name,
      "Schedule the pods that name this (default: berth)");
  app.add_flag("--leader-elect", options.leader_elect,
               "Stand by until it holds the Lease (default). --leader-elect=false: run alone");
  add("--lease-namespace", "NAME", options.lease_namespace,
      "Where the Lease is (default: kube-system)");
  app.add_option_function<std::string>(
         "--overdue",
         [&](const std::string& text) { options.overdue = berth::tools::duration_in(text); },
         "Hold room for a gang that has waited longer (default: 10m)")
      ->option_text("TIME");
  add("--kubeconfig", "FILE", options.config.kubeconfig,
      "How to reach the API server (default: $KUBECONFIG, ~/.kube/config, or the pod's account)");
  app.add_option_function<std::string>("--encoding", berth::tools::choose_encoding,
                                       "Of the kubeconfig (default: UTF-8)")
      ->option_text("NAME");
  add("--context", "NAME", options.config.context, "Of the kubeconfig (default: its current one)");
  add("--server", "URL", options.config.server,
      "The API server, with no kubeconfig: https://HOST:PORT");
  add("--token-file", "FILE", options.config.token_file, "A bearer token, read for every request");
  add("--ca-file", "FILE", options.config.ca_file,
      "Who may sign the API server's certificate (default: the system's authorities)");
  add("--listen", "HOST:PORT", options.listen,
      "For probes and metrics (default: 127.0.0.1:8888). "
      ":PORT is every address, of IPv4 and IPv6");
  add("--rack-label", "LABEL", options.rack_label,
      "Gives a node's rack (default: topology.kubernetes.io/rack)");
  add("--level", "NAME=LABEL,...", options.levels,
      "Scopes beside node and rack (default: zone=topology.kubernetes.io/zone)")
      ->delimiter(',')
      ->allow_extra_args(false);
  add("--timeout", "SECONDS", options.timeout_s, "For the API server to answer (default: 10)")
      ->check(CLI::Range(0.1, 3600.0));
}

}  // namespace

int main(int argc, char** argv) {
  std::setlocale(LC_CTYPE, "C.UTF-8");
  CLI::App app{"Mirrors a Kubernetes cluster into a table, and schedules its pods", "berth-kube"};
  app.set_version_flag("--version", "berth-kube " BERTH_VERSION);
  app.footer(
      "Example:\n"
      "  berth-kube prod\n"
      "  berth-kube prod --server https://127.0.0.1:6443 --token-file token --ca-file ca.crt");
  berth::kube::Options options;
  declare(app, options);
  try {
    app.parse(argc, argv);
    berth::kube::serve(options);
  } catch (const CLI::Success& help) {
    return app.exit(help);
  } catch (const CLI::ParseError& error) {
    berth::kube::log(std::string(error.what()) + ". See 'berth-kube --help'.");
    return error_status;
  } catch (const std::exception& error) {
    berth::kube::log(error.what());
    return error_status;
  }
}
