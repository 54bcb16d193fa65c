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

// Certificates and keys in PEM: in a file, which each new connection reads, or as they are.
struct Pem {
  std::string file{};
  std::string text{};

  [[nodiscard]] bool empty() const { return file.empty() && text.empty(); }
};

struct Tls {
  Pem authorities{};  // empty: the system's
  Pem certificate{};
  Pem key{};
};

struct HttpRequest {
  std::string method = "GET";
  std::string url{};
  std::vector<std::string> headers{};  // "Name: value"
  std::string connect_to{};            // "HOST:PORT", if not the URL's
  std::string body{};
  std::chrono::steady_clock::time_point not_after = std::chrono::steady_clock::time_point::max();
  std::chrono::milliseconds silence_time{};  // the longest wait for more of the reply
  // These may throw. The second returns whether to go on.
  std::function<void(int status, std::chrono::seconds retry_after)> on_head{};
  std::function<bool(std::string_view piece)> on_body{};
};

// With the first four, the server cannot have seen the request.
enum class TransferResult { too_late, unreachable, no_tls, untrusted, broken, complete };

class Connection {
 public:
  // It connects when it must.
  Connection(const Tls& tls, std::chrono::milliseconds connect_time);
  ~Connection();

  // The request is sent at most once.
  TransferResult perform(const HttpRequest& request, const std::stop_token& stop);

 private:
  struct Handles;
  std::unique_ptr<Handles> handles_;
};

// For a URL's query.
std::string url_escaped(std::string_view text);

}  // namespace berth::kube
