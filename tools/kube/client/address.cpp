#include "address.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <berth/error.hpp>

#include <charconv>
#include <cstdint>

#include "text.hpp"

namespace berth::kube {

bool Address::is_loopback() const {
  in_addr address{};
  if (inet_pton(AF_INET, host.c_str(), &address) != 1) return host == "localhost" || host == "::1";
  return ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

std::string Address::text() const {
  if (host.find(':') == std::string::npos) return fmt::format("{}:{}", host, port);
  return fmt::format("[{}]:{}", host, port);
}

Address read_address(std::string_view text, std::optional<int> usual_port) {
  std::string_view host = text;
  constexpr int no_port = -1;
  int port = usual_port.value_or(no_port);
  if (const auto colon = text.rfind(':'); colon != std::string_view::npos && !text.ends_with(']')) {
    host = text.substr(0, colon);
    std::uint16_t number = 0;
    const auto [end, error] = std::from_chars(text.begin() + colon + 1, text.end(), number);
    port = error == std::errc{} && end == text.end() ? number : no_port;
  }
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);
  if (port == no_port || host.empty() ||
      host.find_first_of(bracketed ? "/?#@[] " : "/?#@[] :") != std::string_view::npos) {
    throw Error(ErrorCode::invalid_argument, quote(text) + " is not HOST:PORT");
  }
  return {.host = std::string(host), .port = port};
}

}  // namespace berth::kube
