#pragma once

// A Connection speaks HTTP/1.1 to one server, and stays open between calls. It alone uses libcurl.

#include <berth/error.hpp>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

#include "backoff.hpp"

namespace berth::kube {

inline constexpr int http_not_found = 404;
inline constexpr int http_conflict = 409;

struct Address {
  std::string host{};  // An IPv6 address has no brackets.
  int port = 0;

  [[nodiscard]] bool is_loopback() const;
  [[nodiscard]] std::string text() const;
};

// Reads "HOST:PORT" or "[IPV6]:PORT". The port may be left out if there is a `usual_port`.
Address read_address(std::string_view text, std::optional<int> usual_port = {});

// Certificates and keys in PEM are in a file, which each new connection reads, or in the text.
struct Pem {
  std::string file{};
  std::string text{};

  [[nodiscard]] bool empty() const { return file.empty() && text.empty(); }
};

struct Credentials {
  std::string token{};
  Pem certificate{};
  Pem key{};
  std::uint64_t generation = 0;  // Each run of a plugin gives the next.
};

struct Endpoint {
  std::string root{};                   // Every URL starts with this.
  std::string connect_to{};             // This "HOST:PORT" is called in place of the URL's.
  Pem authorities{};                    // If it is empty, the system's count.
  std::chrono::milliseconds timeout{};  // This bounds the connecting, and then each silence.
};

struct Call {
  std::string method = "POST";
  std::string path{};
  std::string body{};
  std::string type = "application/json";

  // A list or a watch is streamed: `opened` is called once the server has said yes, and `received`
  // with each piece of the body. Both may throw.
  std::function<void()> opened{};
  std::function<void(std::string_view)> received{};
  std::chrono::milliseconds extra_timeout{};
};

struct Reply {
  int status = 0;         // The status is 0 if no reply came.
  bool sent = true;       // If this is false, the server cannot have seen the request.
  std::string failure{};  // This is empty only if all went well.
  std::string body{};     // A long body is cut short, and one that was streamed is not kept.
  std::chrono::seconds retry_after{};

  [[nodiscard]] bool has_success_status() const { return status / 100 == 2; }
  // Says whether a write that has failed may yet have taken effect. A 5xx may come after etcd has
  // taken it, and 409 is the answer for a pod that is bound already, perhaps to this very node.
  [[nodiscard]] bool leaves_doubt() const {
    return status == 0 ? sent : status >= 500 || status == http_conflict;
  }
  void throw_if_failed() const {
    if (!failure.empty()) throw Error(ErrorCode::system, failure);
  }
};

struct Connection;
// The socket is opened by the first call that needs it, with the certificate of `credentials`.
std::shared_ptr<Connection> open_connection(const Endpoint& endpoint,
                                            const Credentials& credentials);
// Sends the call at most once, and not after `not_after`. The reply has a failure only if it did
// not come whole, whatever its status.
Reply transfer(Connection& connection, const Call& call, const std::string& token,
               Clock::time_point not_after, const std::stop_token& stop);

std::string url_escaped(std::string_view text);

}  // namespace berth::kube
