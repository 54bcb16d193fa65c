// This file runs the process of a credential plugin.

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "authenticator.hpp"
#include "descriptor.hpp"

namespace berth::kube {
namespace {

constexpr std::size_t output_bytes = 1 << 20;

std::vector<std::string> environment_with(const std::map<std::string, std::string>& variables) {
  std::vector<std::string> entries;
  for (char** each = environ; *each != nullptr; ++each) {
    const std::string entry = *each;
    if (!variables.contains(entry.substr(0, entry.find('=')))) entries.push_back(entry);
  }
  for (const auto& [name, value] : variables) entries.push_back(fmt::format("{}={}", name, value));
  return entries;
}

std::vector<char*> null_terminated(std::vector<std::string>& texts) {
  std::vector<char*> pointers(texts.size() + 1);
  for (std::size_t i = 0; i < texts.size(); ++i) pointers[i] = texts[i].data();
  return pointers;
}

// The child leads a process group. It inherits neither our sockets nor the signals that we hold
// back.
pid_t spawn(CredentialPlugin program, int output) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigaddset(&signals, SIGPIPE);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  std::vector<std::string> entries = environment_with(program.variables);
  pid_t child = 0;
  const int failure =
      posix_spawnp(&child, program.words.at(0).c_str(), &files, &attributes,
                   null_terminated(program.words).data(), null_terminated(entries).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  errno = failure;
  return tools::checked(failure == 0 ? child : -1, "cannot run it");
}

void read_available(int source, std::string& output) {
  std::array<char, 4096> piece{};
  for (ssize_t size = 0;
       output.size() <= output_bytes && (size = read(source, piece.data(), piece.size())) > 0;) {
    output.append(piece.data(), size);
  }
}

}  // namespace

std::string output_of(CredentialPlugin program, std::chrono::milliseconds timeout,
                      const std::stop_token& stop) {
  std::array<int, 2> ends{};
  tools::checked(pipe2(ends.data(), O_CLOEXEC), "cannot make a pipe");
  const tools::Descriptor source(ends[0], {});
  const tools::Descriptor sink(ends[1], {});
  fcntl(source.number(), F_SETFL, O_NONBLOCK);
  const pid_t child = spawn(std::move(program), sink.number());
  const auto deadline = Clock::now() + timeout;
  std::string output;
  int status = 0;
  while (tools::checked(waitpid(child, &status, WNOHANG), "cannot wait for it") == 0) {
    pause(stop, std::chrono::milliseconds(5));
    read_available(source.number(), output);
    const bool is_flooding = output.size() > output_bytes;
    if (!is_flooding && Clock::now() < deadline && !stop.stop_requested()) continue;
    kill(-child, SIGKILL);
    waitpid(child, nullptr, 0);
    throw Error(ErrorCode::limit, is_flooding ? "it printed over 1 MiB" : "it did not end in time");
  }
  if (status != 0) {
    throw Error(ErrorCode::system, WIFEXITED(status)
                                       ? fmt::format("it ended with status {}", WEXITSTATUS(status))
                                       : fmt::format("it ended by signal {}", WTERMSIG(status)));
  }
  read_available(source.number(), output);
  return output;
}

}  // namespace berth::kube
