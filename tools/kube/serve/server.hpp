#pragma once

// This HTTP server bounds the size and the time of each request.

#include <chrono>
#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "kube/client/connection.hpp"

namespace berth::kube {

struct RequestLimits {
  std::size_t body_bytes = 0;
  std::chrono::milliseconds time{};  // A client has this long to send, and again to take the reply.
};

struct Response {
  int status = 200;
  std::string body{};
  std::string type = "text/plain; charset=utf-8";
};

// The key is a method and a path, and a route for GET serves HEAD too. A handler is called from
// many threads. If it throws, the status is 500.
using Routes =
    std::map<std::pair<std::string, std::string>, std::function<Response(std::string_view body)>>;

// Reads "HOST:PORT", or ":PORT" for every address that the machine has, of IPv4 and IPv6.
Address read_listening_address(const std::string& text);

class Server {
 public:
  // Takes the port, or any free one for 0, and serves from threads of its own.
  Server(const Address& address, const RequestLimits& limits, Routes routes);
  // Finishes the requests that have begun.
  ~Server();

  [[nodiscard]] const Address& address() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace berth::kube
