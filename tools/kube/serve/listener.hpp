#pragma once

#include <sys/socket.h>

#include <chrono>
#include <optional>

#include "descriptor.hpp"
#include "kube/client/address.hpp"

namespace berth::kube {

struct Client {
  int socket = -1;  // the caller's to close
  sockaddr_storage address{};
  socklen_t address_size = sizeof address;
};

// A listening TCP socket.
class Listener {
 public:
  // Takes the port: any free one, for 0.
  explicit Listener(Address address);

  // The next client, if one comes in that time.
  [[nodiscard]] std::optional<Client> accept(std::chrono::milliseconds timeout) const;
  // From now on, clients are refused.
  void refuse() const;

  [[nodiscard]] const Address& address() const { return address_; }

 private:
  Address address_;
  std::optional<tools::Descriptor> socket_;
};

}  // namespace berth::kube
