// The demo builds a sample cluster, lets processes work on it, and then tells a few stories.
//
// Nothing outlives the demo, however it ends. Its table has no name: the workers inherit it, and
// the scoreboard, as descriptors. The kernel kills them if their parent dies.

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <cmath>
#include <csignal>
#include <utility>

#include "command.hpp"
#include "demo_workload.hpp"

namespace berth::tools::demo {
namespace {

// ---- The processes

Table open_table(int descriptor) {
  return Table::open(fmt::format("/proc/self/fd/{}", descriptor));
}

Descriptor create_nameless_table() {
  const auto name = fmt::format("berth-demo-{}", getpid());
  Table::create(name);
  const int descriptor = shm_open(name.c_str(), O_RDWR, 0);
  Table::destroy(name);
  fcntl(descriptor, F_SETFD, 0);
  return {descriptor, "cannot open the demo's table"};
}

// The scoreboard stays mapped until the process ends.
Scoreboard& map_scoreboard(int descriptor) {
  void* memory =
      mmap(nullptr, sizeof(Scoreboard), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  if (memory == MAP_FAILED) checked(-1, "cannot map the scoreboard");
  return *static_cast<Scoreboard*>(memory);
}

// Holds back Ctrl-C, in the workers too, so that it ends the run early but with a report.
sigset_t hold_back_interruptions() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGTERM}) sigaddset(&signals, signal);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

// Sleeps for `time`, but returns true as soon as one of the signals comes.
bool is_interrupted_within(Seconds time, const sigset_t& signals) {
  const auto ns = std::chrono::duration_cast<std::chrono::nanoseconds>(time).count();
  const timespec timeout{.tv_sec = ns / 1'000'000'000, .tv_nsec = ns % 1'000'000'000};
  return sigtimedwait(&signals, nullptr, &timeout) > 0;
}

// A worker is started by exec, since a library's threads do not survive fork.
pid_t start_worker(int table, int scoreboard, unsigned index) {
  std::vector<std::string> words{"berth", "demo-worker"};
  for (const long number : {long{getpid()}, long{table}, long{scoreboard}, long{index}})
    words.push_back(std::to_string(number));
  std::vector<char*> argv(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) argv[i] = words[i].data();
  pid_t worker = 0;
  errno = posix_spawn(&worker, "/proc/self/exe", nullptr, nullptr, argv.data(), environ);
  return checked(errno == 0 ? worker : -1, "cannot start a worker");
}

void wait_for(const std::vector<pid_t>& workers) {
  for (const pid_t worker : workers) {
    int status = 0;
    waitpid(worker, &status, 0);
    if (status != 0) throw Error(ErrorCode::system, fmt::format("worker {} failed", worker));
  }
}

std::unique_ptr<Tally> total(const Scoreboard& board) {
  auto sum = std::make_unique<Tally>();
  for (const Tally& tally : board.tallies) {
    for (const auto& [name, latencies] : measures) (*sum.*latencies).add(tally.*latencies);
    sum->conflicts += tally.conflicts;
  }
  return sum;
}

// ---- What it prints

double quantile_us(const Histogram& latencies, double share) {
  return std::chrono::duration<double, std::micro>(latencies.quantile(share)).count();
}

std::uint64_t rate(std::uint64_t count, Seconds time) {
  return std::llround(static_cast<double>(count) / time.count());
}

// On a terminal, each line takes the place of the one before.
void print_progress(const Tally& before, const Tally& now, Seconds interval, Seconds elapsed) {
  const auto per_second = [&](Histogram Tally::* kind) {
    return grouped(rate((now.*kind).count() - (before.*kind).count(), interval));
  };
  const bool in_place = has_colour();
  fmt::print("{}{:5.1f} s {:>10} queries/s {:>9} updates/s {:>8} placements/s{}",
             in_place ? "\r" : "", elapsed.count(), per_second(&Tally::queries),
             per_second(&Tally::updates), per_second(&Tally::placements), in_place ? "" : "\n");
  flush_output();
}

void print_report_text(const Report& report) {
  TextTable table{{" ", ">RATE", ">P50", ">P99"}};
  for (const auto& [name, member] : measures) {
    const Histogram& latencies = *report.tally.*member;
    table.add({fmt::format("{}/s", name), grouped(rate(latencies.count(), report.elapsed)),
               fmt::format("{:.1f} us", quantile_us(latencies, 0.5)),
               fmt::format("{:.1f} us", quantile_us(latencies, 0.99))});
  }
  fmt::print("{}\n{}{} (another process took the node first, and the search ran again)\n",
             has_colour() ? "\n" : "", table.text(),
             counted(report.tally->conflicts.load(), "conflict"));
  fmt::print("\n{} {}\n", styled(Style::bold, "Every no has a reason. With 3 zones, place"),
             impossible_spec);
  print_lines(report.refusal.explanation());
  fmt::print(
      "\n{} With every GPU busy, 8 are wanted at a higher precedence\nplaced on {}, evicting {}: "
      "the fewest of the least important\n",
      styled(Style::bold, "Full is not no."), report.preemption.allocations.at(0).node,
      shortened(report.preemption.evicted));
  const Reservation& held = report.backfill.reserved.at(0);
  const StartedJob& backfilled = report.backfill.started.at(0);
  fmt::print(
      "\n{} Room is held for the job {}, which fits {}\n{} ends before that, so it starts on {} "
      "now\n",
      styled(Style::bold, "Jobs wait their turn."), held.job,
      time_from_now(held.at.value_or(Instant())), backfilled.job,
      backfilled.allocations.at(0).node);
  const StartedJob& entitled = report.reclaim.started.at(0);
  fmt::print(
      "\n{} One queue has borrowed the other's half\n{} takes it back, evicting a whole job of {}, "
      "which waits again\n",
      styled(Style::bold, "A guarantee is kept."), entitled.job,
      counted(entitled.evicted.size(), "container"));
  fmt::print("\nAudit of version {}: {}\n", grouped(report.audit.version),
             report.audit.problems.empty() ? styled(Style::green, "the table is sound")
                                           : styled(Style::red, shortened(report.audit.problems)));
}

void print_report_json(const Report& report) {
  JsonWriter object =
      json_object("ok", report.audit.problems.empty(), "instruction_set", instruction_set(),
                  "nodes", nodes, "seconds", report.elapsed.count());
  for (const auto& [name, member] : measures) {
    const Histogram& latencies = *report.tally.*member;
    object.field(name,
                 json_object("count", latencies.count(), "per_second",
                             rate(latencies.count(), report.elapsed), "p50_us",
                             quantile_us(latencies, 0.5), "p99_us", quantile_us(latencies, 0.99)));
  }
  print(object.field("conflicts", report.tally->conflicts.load())
            .embedded("refusal", to_json(report.refusal))
            .embedded("preemption", to_json(report.preemption))
            .embedded("backfill", to_json(report.backfill))
            .embedded("reclaim", to_json(report.reclaim))
            .field("problems", report.audit.problems));
}

void introduce() {
  fmt::print("{} nodes in {} racks and {} zones, in one shared-memory table\n", grouped(nodes),
             nodes / nodes_per_rack, zones);
  fmt::print("{} producer and {} scheduler processes; queries run on {}\n\n", producers, schedulers,
             styled(Style::bold, instruction_set()));
  flush_output();
}

void watch(const Scoreboard& board, const sigset_t& interruptions, Clock::time_point start,
           Seconds limit, bool json) {
  const Seconds tick{has_colour() ? 0.25 : 1.0};
  auto before = std::make_unique<Tally>();
  for (Seconds elapsed{}; elapsed < limit;) {
    if (is_interrupted_within(std::min(tick, limit - elapsed), interruptions)) return;
    const Seconds previous = std::exchange(elapsed, Clock::now() - start);
    auto now = total(board);
    if (!json) print_progress(*before, *now, elapsed - previous, elapsed);
    before = std::move(now);
  }
}

Status run_demo(Command& command) {
  double seconds = 5;
  command.add("--seconds S", "How long it runs (5); Ctrl-C ends it sooner", seconds);
  command.add_json();
  command.parse();

  const sigset_t interruptions = hold_back_interruptions();
  const Descriptor table_file = create_nameless_table();
  const Descriptor board_file{memfd_create("berth-demo", 0), "cannot make the scoreboard"};
  checked(ftruncate(board_file.number(), sizeof(Scoreboard)), "cannot size the scoreboard");
  Scoreboard& board = map_scoreboard(board_file.number());
  const Table table = open_table(table_file.number());
  if (!command.json) introduce();
  build_cluster(table);

  const auto start = Clock::now();
  std::vector<pid_t> workers(board.tallies.size());
  for (unsigned i = 0; i < workers.size(); ++i) {
    workers[i] = start_worker(table_file.number(), board_file.number(), i);
  }
  watch(board, interruptions, start, Seconds(seconds), command.json);
  board.stop = true;
  wait_for(workers);

  Report report{.elapsed = Clock::now() - start, .tally = total(board)};
  Scheduler scheduler{table};
  report.refusal = scheduler.place(scheduler.prepare_spec(impossible_spec, {.app = "zk"}));
  report.preemption = preempt_in_a_full_rack(table, scheduler);
  backfill_and_reclaim(table, scheduler, report);
  report.audit = table.check();
  (command.json ? print_report_json : print_report_text)(report);
  return done_if(report.audit.problems.empty());
}

Status run_demo_worker(Command& command) {
  pid_t parent = 0;
  int table = 0;
  int scoreboard = 0;
  unsigned index = 0;
  command.add("PARENT", "The demo's process id", parent);
  command.add("TABLE", "An inherited descriptor", table);
  command.add("SCOREBOARD", "An inherited descriptor", scoreboard);
  command.add("INDEX", "Which worker this is", index);
  command.parse();

  prctl(PR_SET_NAME, "berth");
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // The parent may have died before that took effect.
  if (getppid() != parent) return Status::error;
  (index < producers ? produce : schedule)(open_table(table), map_scoreboard(scoreboard), index);
  return Status::done;
}

const Subcommands demo_commands{
    {"demo", run_demo, "Watch producers and schedulers at work on a sample cluster",
     "berth demo --seconds 10"},
    {"demo-worker", run_demo_worker, "", "berth demo"}};

}  // namespace
}  // namespace berth::tools::demo
