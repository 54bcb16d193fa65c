#include "reflector.hpp"

#include <fmt/core.h>

#include <random>

#include "text.hpp"

namespace berth::kube {
namespace {

using namespace std::chrono_literals;

constexpr int gone = 410;
constexpr const char* page_limit = "limit=500";
constexpr std::size_t page_bytes = std::size_t{1} << 30;
constexpr std::size_t event_bytes = 16 << 20;    // etcd's limit on an object is a tenth of this.
constexpr std::chrono::seconds page_time = 60s;  // This is the server's own limit.
// The server ends each watch after this long, so a longer silence is a dead connection.
constexpr std::chrono::seconds watch_time = 5s;

void append_within(std::size_t limit, std::string& text, std::string_view more) {
  if (text.size() + more.size() > limit) {
    throw Error(ErrorCode::limit, fmt::format("the API server sent over {} MiB", limit >> 20));
  }
  text += more;
}

using ObjectReader = std::function<void(const JsonValue&)>;
using Lister = std::function<void(const ObjectReader&)>;  // It calls the reader with each object.

template <class Object>
void apply_event(Mirror& mirror, const JsonValue& json, bool is_deleted) {
  Object object;
  read_object(json, ReadMode::whole, object);
  is_deleted ? mirror.remove(object) : mirror.put(std::move(object));
}

// Returns how many objects there were.
template <class Object>
std::size_t apply_list(Mirror& mirror, const Lister& list) {
  const Version as_of = mirror.table().version();
  std::vector<Object> all;
  list([&](const JsonValue& json) { read_object(json, ReadMode::whole, all.emplace_back()); });
  const std::size_t listed = all.size();
  mirror.replace(std::move(all), as_of);
  return listed;
}

// A feed takes the objects of one kind to the mirror.
struct Feed {
  Kind kind;
  void (*apply)(Mirror& mirror, const JsonValue& object, bool is_deleted);
  std::size_t (*replace)(Mirror& mirror, const Lister& list);
};

template <class Object>
constexpr Feed feed_of{Object::kind, apply_event<Object>, apply_list<Object>};

std::vector<Feed> all_feeds() {
  std::vector all{feed_of<NodeObject>, feed_of<Pod>, feed_of<DisruptionBudget>};
  ObjectStore::for_each_kind([&]<class Object>(std::type_identity<Object>) {
    if constexpr (Object::kind.need != Need::simulation) all.push_back(feed_of<Object>);
  });
  return all;
}

class Reflector {
 public:
  Reflector(std::stop_token stop, Api& api, Mirror& mirror, const Feed& feed, WatchStatus& progress)
      : stop_(std::move(stop)), api_(api), mirror_(mirror), feed_(feed), progress_(progress) {}

  void run() {
    while (!stop_.stop_requested()) {
      try {
        if (resource_version_.empty()) list();
        if (!resource_version_.empty() && watch()) continue;
      } catch (const std::exception& error) {
        // Part of a list or an event may have been applied, or missed.
        resource_version_.clear();
        progress_.current = false;
        report(error.what());
      }
      // The wait is jittered, so that the clients of a server that comes back do not call at once.
      const double share = std::uniform_real_distribution(0.5, 1.0)(random_);
      pause(stop_, std::exchange(retry_after_, {}) + (backoff_.extend() - Clock::now()) * share);
    }
  }

 private:
  void report(std::string_view failure) {
    if (stop_.stop_requested()) return;
    ++progress_.failures;
    log(fmt::format("{}: {}", progress_.resource, failure));
  }

  Reply get(const std::string& query, Call call) {
    const std::string_view resource = feed_.kind.resource;
    call.method = "GET";
    call.path = fmt::format("{}/{}?{}", group_, resource.substr(0, resource.find('.')), query);
    Reply reply = api_.stream(call, stop_);
    retry_after_ = reply.retry_after;
    return reply;
  }

  // A cluster need not serve a kind that is optional.
  void read_pages(std::string_view group, const ObjectReader& read) {
    group_ = group;
    std::string token;  // It leads to the next page, and is empty after the last.
    do {
      std::string body;
      const Reply reply =
          get((token.empty() ? "" : "continue=" + url_escaped(token) + '&') + page_limit,
              {.received = [&](std::string_view piece) { append_within(page_bytes, body, piece); },
               .extra_timeout = page_time});
      if (reply.status == http_not_found && feed_.kind.need == Need::optional && token.empty())
        break;
      reply.throw_if_failed();
      simdjson::dom::parser parser;
      const JsonValue page = JsonValue::parse(parser, body);
      resource_version_ = page["metadata"]["resourceVersion"].required_string();
      token = page["metadata"]["continue"].text();
      for (const JsonValue& item : page["items"].items()) read(item);
    } while (!token.empty());
  }

  // Nothing is applied before the last page, since only a whole list shows what is stale.
  void list() {
    const std::size_t listed = feed_.replace(mirror_, [&](const ObjectReader& read) {
      read_pages(feed_.kind.group, read);
      for (const std::string_view older : feed_.kind.older_groups) {
        if (resource_version_.empty()) read_pages(older, read);
      }
    });
    ++progress_.lists;
    progress_.current = true;
    if (!resource_version_.empty()) log(fmt::format("{}: listed {}", progress_.resource, listed));
  }

  // Returns whether the next watch may start at once.
  bool watch() {
    const auto start = last_heard_ = Clock::now();
    unfinished_line_.clear();
    const Reply reply =
        get(fmt::format("allowWatchBookmarks=true&resourceVersion={}&timeoutSeconds={}&watch=true",
                        url_escaped(resource_version_), watch_time.count()),
            {.opened = [this] { progress_.current = true; },
             .received = [this](std::string_view piece) { receive(piece); },
             .extra_timeout = watch_time});
    if (reply.status == gone || reply.status == http_not_found)
      throw Error(ErrorCode::fell_behind, reply.failure);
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
      if (!unfinished_line_.empty()) apply(unfinished_line_);
      unfinished_line_.clear();
      piece.remove_prefix(end + 1);
    }
    append_within(event_bytes, unfinished_line_, piece);
  }

  void apply(std::string_view line) {
    simdjson::dom::parser parser;
    const JsonValue event = JsonValue::parse(parser, line);
    const JsonValue json = event["object"];
    const std::string_view type = event["type"].text();
    if (type == "ERROR") {
      const std::int64_t status = json["code"].int64();
      throw Error(ErrorCode::fell_behind,
                  fmt::format("the watch ended with {}: {}", status, json["message"].text()));
    }
    resource_version_ = json["metadata"]["resourceVersion"].required_string();
    if (type == "ADDED" || type == "MODIFIED" || type == "DELETED") {
      feed_.apply(mirror_, json, type == "DELETED");
    } else if (type != "BOOKMARK") {
      event["type"].refuse("is not that of a watch event: " + quote(type));
    }
    ++progress_.events;
    backoff_.reset();
  }

  std::stop_token stop_;
  Api& api_;
  Mirror& mirror_;
  Feed feed_;
  WatchStatus& progress_;
  std::string_view group_;  // The kind was last listed in this version.
  Backoff backoff_{10s};
  std::chrono::seconds retry_after_{};
  std::minstd_rand random_{std::random_device()()};
  std::string resource_version_;  // The mirror has reached this. Without one, it must list.
  std::string unfinished_line_;
  Clock::time_point last_heard_;
};

}  // namespace

void declare_watches(Monitor& monitor) {
  for (const Feed& feed : all_feeds()) monitor.watched.emplace_back().resource = feed.kind.resource;
}

std::vector<std::jthread> start_reflectors(Api& api, Mirror& mirror, Monitor& monitor) {
  std::vector<std::jthread> threads;
  for (const Feed& feed : all_feeds()) {
    WatchStatus& progress = monitor.watched.at(threads.size());
    threads.emplace_back([&api, &mirror, feed, &progress](const std::stop_token& stop) {
      Reflector(stop, api, mirror, feed, progress).run();
    });
  }
  return threads;
}

}  // namespace berth::kube
