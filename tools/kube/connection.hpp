#pragma once

// One HTTP/1.1 connection to a server, kept open between requests. The only user of libcurl.

#include <chrono>
#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

namespace berth::kube {

struct Exchange {
  std::string url{};
  std::vector<std::string> headers{};        // "Name: value"
  const std::string* posted = nullptr;       // null: a GET
  std::chrono::milliseconds silence_time{};  // the longest wait for more of the reply
  // These may throw. The second returns whether to go on.
  std::function<void(int status)> on_head{};
  std::function<bool(std::string_view piece)> on_body{};
};

// With the first three, the server cannot have seen the request.
enum class Ending { unreachable, no_tls, untrusted, broken, complete };

class Connection {
 public:
  // It connects when it must. With no `ca_file`, it trusts the system's authorities.
  Connection(const std::string& ca_file, std::chrono::milliseconds connect_time);
  ~Connection();

  // The request is sent at most once.
  Ending perform(const Exchange& exchange, const std::stop_token& stop);

 private:
  struct Handles;
  std::unique_ptr<Handles> handles_;
};

// For a URL's query.
std::string url_escaped(std::string_view text);

}  // namespace berth::kube
