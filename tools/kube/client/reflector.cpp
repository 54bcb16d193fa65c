#include "reflector.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <random>

#include "pause.hpp"

namespace berth::kube {
namespace {

using namespace std::chrono_literals;

constexpr int gone = 410;
constexpr std::size_t page_objects = 500;
constexpr std::size_t page_bytes = std::size_t{1} << 30;
constexpr std::size_t event_bytes = 16 << 20;    // etcd's limit on an object is a tenth of this
constexpr std::chrono::seconds page_time = 60s;  // the server's own limit
// The server ends each watch after this long, so a longer silence is a dead connection.
constexpr std::chrono::seconds watch_time = 5s;

class Backoff {
 public:
  void reset() { next_ = shortest; }

  // The next wait is at least this long.
  void heed(std::chrono::seconds retry_after) { asked_ = retry_after; }

  // Jittered, so that the clients of a server that comes back do not all call at once.
  void wait(const std::stop_token& stop) {
    const double share = std::uniform_real_distribution(0.5, 1.0)(random_);
    pause(stop, std::exchange(asked_, {}) + next_ * share);
    next_ = std::min(2 * next_, longest);
  }

 private:
  static constexpr std::chrono::milliseconds shortest = 100ms;
  static constexpr std::chrono::milliseconds longest = 10s;

  std::chrono::milliseconds next_ = shortest;
  std::chrono::seconds asked_{};
  std::minstd_rand random_{std::random_device()()};
};

void append_within(std::size_t limit, std::string& text, std::string_view more) {
  if (text.size() + more.size() > limit) {
    throw Error(ErrorCode::limit, fmt::format("the API server sent over {} MiB", limit >> 20));
  }
  text += more;
}

template <class Object>
class Reflector {
 public:
  Reflector(std::stop_token stop, Api& api, Mirror& mirror, WatchStatus& progress)
      : stop_(std::move(stop)), api_(api), mirror_(mirror), progress_(progress) {}

  void run() {
    while (!stop_.stop_requested()) {
      try {
        if (resource_version_.empty()) list();
        if (watch()) continue;
      } catch (const std::exception& error) {
        // Part of a list or an event may have been applied, or missed.
        resource_version_.clear();
        progress_.current = false;
        report(error.what());
      }
      backoff_.wait(stop_);
    }
  }

 private:
  [[nodiscard]] std::string path() const {
    return fmt::format("{}/{}", progress_.group, progress_.resource);
  }

  void report(std::string_view failure) {
    if (stop_.stop_requested()) return;
    ++progress_.failures;
    log(fmt::format("{}: {}", progress_.resource, failure));
  }

  Page<Object> fetch_page(const std::string& next) {
    std::string body;
    StreamedGet get_call{
        .path = path(),
        .parameters = {{"limit", std::to_string(page_objects)}},
        .extra_timeout = page_time,
        .received = [&](std::string_view piece) { append_within(page_bytes, body, piece); }};
    if (!next.empty()) get_call.parameters.emplace("continue", next);
    const Reply reply = api_.get(get_call, stop_);
    backoff_.heed(reply.retry_after);
    if (!reply.failure.empty()) throw Error(ErrorCode::system, reply.failure);
    return read_page<Object>(body, mirror_.mode());
  }

  // Nothing is applied before the last page, since only a whole list shows what is stale.
  void list() {
    const Version as_of = mirror_.version();
    std::vector<Object> all;
    Page<Object> page;
    do {
      page = fetch_page(page.next);
      std::ranges::move(page.items, std::back_inserter(all));
    } while (!page.next.empty());
    const std::size_t listed = all.size();
    mirror_.replace(std::exchange(all, {}), as_of);
    resource_version_ = page.resource_version;
    ++progress_.lists;
    progress_.current = true;
    log(fmt::format("{}: listed {}", progress_.resource, listed));
  }

  // Returns whether the next watch may start at once.
  bool watch() {
    const auto start = last_heard_ = Clock::now();
    unfinished_line_.clear();
    const Reply reply =
        api_.get({.path = path(),
                  .parameters = {{"watch", "true"},
                                 {"allowWatchBookmarks", "true"},
                                 {"resourceVersion", resource_version_},
                                 {"timeoutSeconds", std::to_string(watch_time.count())}},
                  .extra_timeout = watch_time,
                  .opened = [this] { progress_.current = true; },
                  .received = [this](std::string_view piece) { receive(piece); }},
                 stop_);
    backoff_.heed(reply.retry_after);
    if (reply.status == gone) throw Error(ErrorCode::fell_behind, reply.failure);
    const bool opened = reply.status == 200;
    const bool lasted = opened && Clock::now() - start > 1s;
    if (lasted) backoff_.reset();
    // A watch that is resumed at once misses nothing. With any delay, the mirror may be behind.
    if (!lasted || Clock::now() - last_heard_ > watch_time + 1s) progress_.current = false;
    if (!reply.failure.empty()) report(reply.failure);
    return lasted;
  }

  void receive(std::string_view piece) {
    last_heard_ = Clock::now();
    for (auto end = piece.find('\n'); end != std::string_view::npos; end = piece.find('\n')) {
      append_within(event_bytes, unfinished_line_, piece.substr(0, end));
      if (!unfinished_line_.empty()) apply(read_event<Object>(unfinished_line_, mirror_.mode()));
      unfinished_line_.clear();
      piece.remove_prefix(end + 1);
    }
    append_within(event_bytes, unfinished_line_, piece);
  }

  void apply(const Event<Object>& event) {
    if (event.change == Change::error) {
      throw Error(ErrorCode::fell_behind,
                  fmt::format("the watch ended with {}: {}", event.status, event.message));
    }
    if (event.change == Change::put) mirror_.put(event.object);
    if (event.change == Change::removed) mirror_.remove(event.object);
    resource_version_ = event.resource_version;
    ++progress_.events;
    backoff_.reset();
  }

  std::stop_token stop_;
  Api& api_;
  Mirror& mirror_;
  WatchStatus& progress_;
  Backoff backoff_;
  std::string resource_version_;  // that the mirror has reached; empty: it must list
  std::string unfinished_line_;
  Clock::time_point last_heard_;
};

}  // namespace

template <class Object>
void reflect(const std::stop_token& stop, Api& api, Mirror& mirror, WatchStatus& progress) {
  Reflector<Object>(stop, api, mirror, progress).run();
}

template void reflect<NodeObject>(const std::stop_token&, Api&, Mirror&, WatchStatus&);
template void reflect<Pod>(const std::stop_token&, Api&, Mirror&, WatchStatus&);
template void reflect<Namespace>(const std::stop_token&, Api&, Mirror&, WatchStatus&);
template void reflect<DisruptionBudget>(const std::stop_token&, Api&, Mirror&, WatchStatus&);

}  // namespace berth::kube
