#include "extender.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <mutex>
#include <set>
#include <unordered_map>
#include <utility>

#include "document.hpp"
#include "extender_protocol.hpp"

namespace berth::kube {
namespace {

using namespace std::chrono_literals;

constexpr int top_score = 10;
// Each bind holds one of the server's connections, and other calls and probes need some too.
constexpr int most_binds = 96;
constexpr std::string_view not_ready = "not ready: the mirror has not caught up with the cluster";

// Compiles a pod's annotations. A malformed one throws, with its key before the parser's message.
struct Rules {
  Rules(const Table& table, Mirror& mirror, const Pod& pod)
      : scheduler(table, {.threads = 1, .seed = 0}), required(prepare(pod, "berth/tags", {})) {
    if (!pod.problem.empty()) throw Error(ErrorCode::invalid_argument, pod.problem);
    if (!pod.constraint.empty()) required = prepare(pod, "berth/constraint", pod.constraint);
    if (!pod.prefer.empty()) preferred = prepare(pod, "berth/prefer", pod.prefer);
    mirror.expose_to(std::array{required, preferred.value_or(required)});
  }

  PreparedRequest prepare(const Pod& pod, const char* key, const std::string& expression) {
    const Request request{
        .app = pod.space, .tags = pod.tags, .expression = expression, .resources = pod.requests};
    return document::within(key, [&] { return scheduler.prepare(request); });
  }

  Scheduler scheduler;
  PreparedRequest required;
  std::optional<PreparedRequest> preferred;
};

std::string rule_in_words(const Reason& reason) {
  if (reason.level == ConstraintLevel::request) return reason.constraint;
  return fmt::format("{} ({}{}{})", reason.constraint, to_string(reason.level),
                     reason.source.empty() ? "" : " ", reason.source);
}

std::string in_words(const Reason& reason) {
  const std::string rule = rule_in_words(reason);
  return reason.on_node ? fmt::format("{}: {}", rule, reason.on_node->detail) : rule;
}

// kube-scheduler writes each distinct reason into the pod's condition. So only a few have details,
// and only a few are named at all: each running pod can bring a rule of its own.
std::vector<std::string> in_words(const std::vector<std::optional<Reason>>& reasons) {
  constexpr std::size_t most_distinct = 12;
  std::vector<std::string> words;
  std::set<std::string> distinct;
  for (const auto& reason : reasons) {
    words.push_back(reason ? in_words(*reason) : "");
    if (reason && distinct.insert(words.back()).second && distinct.size() > most_distinct) break;
  }
  if (distinct.size() <= most_distinct) return words;
  words.clear();
  distinct.clear();
  for (const auto& reason : reasons) {
    std::string& rule = words.emplace_back(reason ? rule_in_words(*reason) : "");
    if (reason && distinct.size() < most_distinct) distinct.insert(rule);
    if (reason && !distinct.contains(rule)) rule = "other rules";
  }
  return words;
}

std::string in_words(const Failure& failure) {
  for (const Reason& reason : failure.explanation.reasons) {
    if (reason.on_node && !reason.on_node->holds) return in_words(reason);
  }
  return "the node has changed";
}

std::string waiting_on(std::string_view node) {
  return fmt::format("an earlier Binding to {} may yet take effect", node);
}

// A second place for the pod would not be safe, and its first would count against it.
std::string filter_to(const std::string& node, const ExtenderArgs& args) {
  if (std::ranges::count(args.nodes, node) == 0) return error_reply(waiting_on(node));
  std::vector<std::string> objections;
  objections.reserve(args.nodes.size());
  for (const std::string& offered : args.nodes) {
    objections.push_back(offered == node ? "" : waiting_on(node));
  }
  return filter_reply(args, objections);
}

std::vector<std::string> ids_of_victims(const Table& table, const Candidate& candidate) {
  std::vector<std::string> ids;
  for (Allocation& each : table.allocations({.node = candidate.node}).items) {
    if (!each.id.starts_with(pod_id_prefix)) continue;
    if (std::ranges::count(candidate.victim_uids, PodName::of(each.id).uid) > 0)
      ids.push_back(std::move(each.id));
  }
  return ids;
}

// `bind` is told only a pod's name, and may come before the mirror has heard of it. So `filter`
// leaves the pod here. The oldest are dropped.
class RecentPods {
 public:
  void put(const Pod& pod) {
    const std::scoped_lock lock(mutex_);
    if (newer_.size() == generation_pods) older_ = std::exchange(newer_, {});
    newer_.insert_or_assign(pod.id, pod);
  }

  std::optional<Pod> find(const std::string& id) {
    const std::scoped_lock lock(mutex_);
    for (const auto* generation : {&newer_, &older_}) {
      if (const auto found = generation->find(id); found != generation->end()) return found->second;
    }
    return std::nullopt;
  }

 private:
  static constexpr std::size_t generation_pods = 4096;

  std::mutex mutex_;
  std::unordered_map<std::string, Pod> newer_;
  std::unordered_map<std::string, Pod> older_;
};

// kube-scheduler tries a waiting pod again when it hears of a change, which may be a moment before
// the mirror does. A stale "no" would then stand for minutes. So `filter` waits a little before it
// refuses every node, but for no more than a small share of the time: other pods wait behind it.
class RefusalDelay {
 public:
  // Returns the time until which this call may wait.
  Clock::time_point take() {
    constexpr auto wait = 50ms;
    constexpr auto earned_in = 1s;
    constexpr int most_saved = 20;
    const std::scoped_lock lock(mutex_);
    const auto now = Clock::now();
    if (spent_until_ > now) return now;
    spent_until_ = std::max(spent_until_, now - most_saved * earned_in) + earned_in;
    return now + wait;
  }

 private:
  std::mutex mutex_;
  Clock::time_point spent_until_;
};

// Threads may share one. Each of its four calls returns the reply's JSON.
class Extender {
 public:
  Extender(Table table, Mirror& mirror, Binder& binder, Monitor& monitor)
      : table_(std::move(table)), mirror_(mirror), binder_(binder), monitor_(monitor) {}

  std::string filter(const ExtenderArgs& args) {
    recent_.put(args.pod);
    if (!args.pod.annotated) return filter_reply(args, std::vector<std::string>(args.nodes.size()));
    // kube-scheduler soon tries again after an error, but not after a refusal.
    if (!monitor_.ready()) return error_reply(not_ready);
    try {
      const auto held = table_.allocation(args.pod.id);
      return held ? filter_to(held->node, args) : filter_by_rules(args);
    } catch (const Error& error) {
      return blames_input(error) ? unschedulable_reply(args, error.what())
                                 : error_reply(error.what());
    }
  }

  std::string prioritize(const ExtenderArgs& args) {
    NodeSet preferred;
    if (!args.pod.prefer.empty() && monitor_.ready()) {
      try {
        Rules rules(table_, mirror_, args.pod);
        rules.scheduler.query(*rules.preferred, preferred);
      } catch (const Error& error) {
        // This reply has no place for a message, and `filter` has given it.
        if (!blames_input(error)) throw;
      }
    }
    std::vector<int> scores;
    scores.reserve(args.nodes.size());
    for (const auto& node : args.nodes) scores.push_back(preferred.contains(node) ? top_score : 0);
    return prioritize_reply(args, scores);
  }

  std::string preempt(const PreemptionArgs& args) {
    if (!args.pod.annotated) return preempt_reply(args.candidates);
    // This reply has no place for an error.
    if (!monitor_.ready()) throw Error(ErrorCode::fell_behind, std::string(not_ready));
    std::vector<Candidate> useful;
    try {
      Rules rules(table_, mirror_, args.pod);
      std::ranges::copy_if(args.candidates, std::back_inserter(useful), [&](const Candidate& each) {
        return table_.node(each.node) &&
               rules.scheduler
                   .place({{.request = rules.required, .node = each.node}},
                          {.dry_run = true, .evict = ids_of_victims(table_, each)})
                   .placed();
      });
    } catch (const Error& error) {
      if (!blames_input(error)) throw;
    }
    return preempt_reply(useful);
  }

  std::string bind(const Binding& binding) {
    const auto refuse = [&](std::string_view why) {
      ++monitor_.refused;
      return error_reply(why);
    };
    const auto end_turn = [](std::atomic<int>* binds) { --*binds; };
    const std::unique_ptr<std::atomic<int>, decltype(end_turn)> turn(&binds_);
    if (++binds_ > most_binds) return refuse("too many Bindings are waiting for the API server");
    Hold hold = Hold::none;
    try {
      hold = hold_place(binding);
    } catch (const Error& error) {
      return refuse(error.what());
    }
    return error_reply(binder_.post(binding, hold));
  }

 private:
  std::string filter_by_rules(const ExtenderArgs& args) {
    Rules rules(table_, mirror_, args.pod);
    std::vector<std::optional<Reason>> reasons;
    for (std::optional<Clock::time_point> deadline;;) {
      const Version seen = table_.version();
      reasons = rules.scheduler.objections(rules.required, args.nodes);
      if (!std::ranges::all_of(reasons, &std::optional<Reason>::has_value)) break;
      if (!deadline) deadline = refusal_delay_.take();
      const auto left = std::chrono::ceil<std::chrono::milliseconds>(*deadline - Clock::now());
      if (left <= 0ms || table_.wait(seen, left) == seen) break;
    }
    return filter_reply(args, in_words(reasons));
  }

  Hold hold_place(const Binding& binding) {
    const std::string id = binding.pod.id();
    auto pod = recent_.find(id);
    if (!pod) pod = mirror_.pod(id);
    if (!pod) throw Error(ErrorCode::not_found, id + " is not known yet");
    if (!pod->annotated) return hold_unchecked(*pod, binding.node);
    if (!monitor_.ready()) throw Error(ErrorCode::fell_behind, std::string(not_ready));
    if (const auto held = table_.allocation(id); held && held->node != binding.node) {
      throw Error(ErrorCode::conflict, waiting_on(held->node));
    }
    if (binder_.renew(id)) return Hold::kept;
    place(*pod, binding.node);
    return Hold::fresh;
  }

  void place(const Pod& pod, const std::string& node) {
    Rules rules(table_, mirror_, pod);
    const Outcome outcome = rules.scheduler.place(
        {{.request = rules.required, .ids = {pod.id}, .node = node}}, {.lease = binder_.lease()});
    if (!outcome.placed()) {
      throw Error(ErrorCode::conflict,
                  fmt::format("{} no longer fits: {}", node, in_words(*outcome.failure)));
    }
    // Another call for the same pod got there first.
    if (const auto& taken = outcome.allocations.front().node; taken != node) {
      throw Error(ErrorCode::conflict, waiting_on(taken));
    }
  }

  // Other pods' rules may count this one. But nothing here may keep it from running, and the mirror
  // will record it in any case.
  Hold hold_unchecked(const Pod& pod, const std::string& node) {
    if (!monitor_.ready()) return Hold::none;
    try {
      Producer(table_).allocate({.id = pod.id,
                                 .app = pod.space,
                                 .node = node,
                                 .resources = pod.requests,
                                 .lease_expiry = binder_.lease_expiry()});
      return Hold::fresh;
    } catch (const Error&) {
      return Hold::none;
    }
  }

  Table table_;
  Mirror& mirror_;
  Binder& binder_;
  Monitor& monitor_;
  std::atomic<int> binds_ = 0;
  RecentPods recent_;
  RefusalDelay refusal_delay_;
};

}  // namespace

Routes extender_routes(const Table& table, Mirror& mirror, Binder& binder, Monitor& monitor) {
  const auto extender = std::make_shared<Extender>(table, mirror, binder, monitor);
  Routes routes;
  const auto add = [&]<class Args>(const char* path, Args (*read)(std::string_view),
                                   std::string (Extender::*answer)(const Args&), Histogram& times) {
    routes[{"POST", path}] = [extender, read, answer, &times, &monitor](std::string_view body) {
      const Timer timer(times);
      Args args;
      try {
        args = read(body);
      } catch (const Error& error) {
        ++monitor.bad_requests;
        return Response{.status = 400, .body = fmt::format("{}\n", error.what())};
      }
      return Response{.body = std::invoke(answer, extender, args), .type = "application/json"};
    };
  };
  add("/filter", read_extender_args, &Extender::filter, monitor.filter);
  add("/prioritize", read_extender_args, &Extender::prioritize, monitor.prioritize);
  add("/preempt", read_preemption_args, &Extender::preempt, monitor.preempt);
  add("/bind", read_binding, &Extender::bind, monitor.bind);
  return routes;
}

}  // namespace berth::kube
