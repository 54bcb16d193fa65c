#pragma once

// This HTTP server answers probes and scrapes, from one thread of its own.

#include "kube/client/connection.hpp"

struct MHD_Daemon;

namespace berth::kube {

struct Response {
  int status = 200;
  std::string body{};
  std::string type = "text/plain; charset=utf-8";
};

// It is given the path of each GET and HEAD. If it throws, the status is 500.
using Handler = std::function<Response(std::string_view path)>;

// Reads "HOST:PORT", or ":PORT" for every address that the machine has, of IPv4 and IPv6.
Address read_listening_address(const std::string& text);

class Server {
 public:
  // Takes the port, or any free one for 0, and logs which.
  Server(Address address, Handler handler);
  Server(Server&&) = delete;

 private:
  Handler handler_;
  std::unique_ptr<MHD_Daemon, void (*)(MHD_Daemon*)> daemon_;
};

}  // namespace berth::kube
