#pragma once

// An Authenticator gives the credentials for each request: those of the kubeconfig, of a token
// file, or of a credential plugin. Threads may share one.

#include <ctime>

#include "client_config.hpp"

namespace berth::kube {

class Authenticator {
 public:
  // Throws if a token, a key or a certificate cannot be read, or if the plugin fails. The plugin
  // has `timeout` for each run, and is given up on at `stop`.
  Authenticator(ClientConfig config, std::chrono::milliseconds timeout, std::stop_token stop);

  // Runs the plugin if its last credentials have expired. Throws if there are none to be had.
  Credentials credentials();
  // The server has answered these with a 401, so they count as expired.
  void reject(const Credentials& refused);

 private:
  void refresh(const CredentialPlugin& plugin);

  ClientConfig config_;
  std::chrono::milliseconds timeout_;
  std::stop_token stop_;
  std::mutex mutex_;  // It is held while the plugin runs, so that one run serves all who wait.
  std::time_t expiry_ = 0;
  Clock::time_point next_run_{};
  std::string failure_;  // This says why the last run failed, if it did.
};

// Runs the plugin with no input, and returns what it prints. Throws unless it succeeds in time;
// one that does not end is killed, with the processes that it started. The program's end is waited
// for, and not the pipe's, which a helper that it leaves may hold open.
std::string output_of(CredentialPlugin program, std::chrono::milliseconds timeout,
                      const std::stop_token& stop);

}  // namespace berth::kube
