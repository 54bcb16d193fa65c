#include "rig.hpp"

#include <berth/operations.hpp>
#include <berth/producer.hpp>

#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <fstream>
#include <sstream>

#include "internals.hpp"
#include "store/arena.hpp"
#include "store/layout.hpp"
#include "store/shared_bytes.hpp"
#include "support/errors.hpp"
#include "support/skip.hpp"

namespace {

std::uint64_t stores_left = 0;
int signal_to_send = 0;

}  // namespace

void berth::store::crash_point() {
  if (stores_left == 0) return;
  if (--stores_left == 0) ::kill(::getpid(), signal_to_send);
}

namespace berth::test {

void signal_at_store(std::uint64_t nth, int signal) {
  stores_left = nth;
  signal_to_send = signal;
}

Child::Child(const std::function<void()>& work) : id_(::fork()) {
  expect(id_ >= 0, "fork succeeds");
  if (id_ != 0) return;
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  try {
    work();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "child: %s\n", error.what());
    ::_exit(1);
  }
  ::_exit(0);
}

Child::~Child() {
  if (!ended_) signal(SIGKILL);
}

Child::Fate Child::wait() {
  int status = 0;
  ::waitpid(id_, &status, WUNTRACED);
  if (WIFSTOPPED(status)) return Fate::stopped;
  ended_ = true;
  if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL) return Fate::killed;
  return status == 0 ? Fate::finished : Fate::failed;
}

Child::Fate Child::signal(int number) {
  ::kill(id_, number);
  return wait();
}

void Child::resume() const {
  ::kill(id_, SIGCONT);
}

bool may_unshare(int namespaces) {
  if (Child([&] { ::_exit(::unshare(namespaces) == 0 ? 0 : 1); }).wait() == Child::Fate::finished) {
    return true;
  }
  report_skip("it needs the privilege to make namespaces");
  return false;
}

void expect(bool condition, std::string_view what) {
  if (!condition) throw std::logic_error("expected: " + std::string(what));
}

void run(const Table& table, std::string_view operations) {
  Operations session(table, {.threads = 1, .seed = 1});
  std::istringstream lines{std::string(operations)};
  for (std::string line; std::getline(lines, line);) {
    if (line.empty()) continue;
    const Reply reply = session.apply(line);
    if (!reply.ok) throw std::logic_error(line + " gave " + reply.line);
  }
}

std::string dump_of(const Table& table) {
  std::string text;
  table.dump([&](std::string_view line) { text.append(line).append("\n"); });
  return text;
}

void recover(const Table& table) {
  Producer(table).release("nothing");
}

std::string problems_of(const Table& table) {
  std::string text;
  for (const auto& problem : table.check().problems) text.append(problem).append("\n");
  return text;
}

std::vector<std::uint64_t> exhaust_memory(const Table& table) {
  store::Offset block = 0;
  const auto take = [&](std::size_t bytes) {
    const auto code = code_of([&] {
      detail::Internals::of(table).write(
          [&](store::Transaction& transaction) { block = store::allocate(transaction, bytes); });
    });
    expect(!code || code == ErrorCode::no_space, "a block, or no space");
    return !code;
  };
  std::vector<std::uint64_t> frames;
  while (take(store::frame_bytes)) frames.push_back(block);
  for (std::size_t bytes = store::frame_bytes / 2; bytes > 0;) {
    if (!take(bytes)) bytes -= store::word_bytes;
  }
  return frames;
}

Image image_of(const std::string& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path).rdbuf();
  return bytes.str();
}

void restore(const std::string& path, const Image& image) {
  std::remove(path.c_str());
  std::ofstream(path) << image;
}

Image from_another_boot(Image image) {
  image[offsetof(store::Identity, boot_id)] = 'x';
  return image;
}

}  // namespace berth::test
