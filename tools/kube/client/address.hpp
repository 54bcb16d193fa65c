#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace berth::kube {

struct Address {
  std::string host{};  // an IPv6 address has no brackets
  int port = 0;

  [[nodiscard]] bool is_loopback() const;
  [[nodiscard]] std::string text() const;
};

// "HOST:PORT" or "[IPV6]:PORT". The port may be left out if there is a `usual_port`.
Address read_address(std::string_view text, std::optional<int> usual_port = {});

}  // namespace berth::kube
