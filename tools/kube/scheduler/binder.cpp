#include "binder.hpp"

#include <fmt/core.h>
#include <berth/error.hpp>

namespace berth::kube {
namespace {

Instant wall_time() {
  return std::chrono::ceil<Instant::duration>(std::chrono::system_clock::now());
}

}  // namespace

// A 5xx may come after etcd has taken the write, from the API server or from a proxy before it. And
// 409 is the answer for a pod that is bound already, perhaps to this very node.
bool leaves_doubt(const Reply& reply) {
  if (reply.status == 0) return reply.sent;
  return reply.status >= 500 || reply.status == http_conflict;
}

Binder::Binder(Table table, Api& api, Monitor& monitor)
    : table_(std::move(table)), producer_(table_), api_(api), monitor_(monitor) {}

Instant Binder::lease_expiry() const {
  return wall_time() + lease();
}

std::optional<Allocation> Binder::renew(const std::string& id) {
  const auto is_running_out = [this](const std::optional<Allocation>& held) {
    return held && held->lease_expiry && *held->lease_expiry < wall_time() + lease() * 7 / 8;
  };
  auto held = table_.allocation(id);
  if (!is_running_out(held)) return held;
  table_.batch([&] {
    held = table_.allocation(id);
    if (!is_running_out(held)) return;
    held->lease_expiry = lease_expiry();
    producer_.release(id);
    producer_.allocate(*held);
  });
  return held;
}

void Binder::release(const std::string& id) {
  if (!table_.allocation(id)) return;
  table_.batch([&] {
    if (const auto held = table_.allocation(id); held && held->lease_expiry) producer_.release(id);
  });
}

Reply Binder::send(Call call, Clock::time_point not_after) {
  // Whoever leads next relies on the server to have given up by then.
  if (not_after != Clock::time_point::max())
    call.path += fmt::format("?timeout={}ms", api_.timeout().count());
  Reply reply = api_.send(call, not_after);
  if (leaves_doubt(reply)) settled_at_ = Clock::now() + api_.timeout();
  return reply;
}

std::string Binder::post(const Binding& binding, Hold hold, Clock::time_point not_after) {
  const Reply reply = [&] {
    const Timer timer(monitor_.post_binding);
    return send(binding_call(binding), not_after);
  }();
  if (reply.failure.empty()) {
    ++monitor_.bound;
    confirm(binding.pod.id());
  } else if (leaves_doubt(reply)) {
    // The lease stays. If the pod was bound after all, the mirror will confirm it.
    ++monitor_.in_doubt;
  } else {
    ++monitor_.failed;
    if (hold == Hold::fresh) release(binding.pod.id());
  }
  return reply.failure;
}

// The pod is bound, so from here on the mirror puts right whatever goes wrong.
void Binder::confirm(const std::string& id) {
  try {
    producer_.confirm(id);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::not_found) return;  // The pod has been deleted already.
    log(fmt::format("cannot confirm {}: {}", id, error.what()));
  }
}

}  // namespace berth::kube
