#pragma once

// An HTTP server that bounds the size and the time of each request.

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "kube/client/address.hpp"

namespace berth::kube {

struct RequestLimits {
  std::size_t body_bytes = 0;
  std::chrono::milliseconds time{};  // to send the whole request; the same to take the reply
};

struct Response {
  int status = 200;
  std::string body{};
  std::string type = "text/plain; charset=utf-8";
};

class Server {
 public:
  // It is called from many threads. If it throws, the status is 500.
  using Handler = std::function<Response(std::string_view body)>;

  // Takes the port: any free one, for 0.
  Server(const Address& address, const RequestLimits& limits);
  // Finishes the requests that it has begun.
  ~Server();

  void get(const std::string& path, Handler handler);
  void post(const std::string& path, Handler handler);
  // Serves from threads of its own.
  void start();

  [[nodiscard]] const Address& address() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace berth::kube
