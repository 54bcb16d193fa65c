// Tables under the kernels, file systems and /proc that containers give a process.

#include <berth/berth.hpp>

#include <doctest/doctest.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <set>

#include "rig.hpp"
#include "support/errors.hpp"
#include "support/scratch_table.hpp"

namespace berth::test {
namespace {

namespace fs = std::filesystem;
using Fate = Child::Fate;
using Names = std::set<std::string>;
using Work = std::function<void()>;

constexpr std::string_view a_node = R"({"op":"node","name":"n1"})";

// From now on the system call fails with `error` whenever its argument has any of the bits.
void refuse(unsigned call, unsigned argument, unsigned bits, unsigned error) {
  const auto at = static_cast<unsigned>(offsetof(seccomp_data, args) + (8 * argument));
  std::array<sock_filter, 6> filter = {{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, at),
      BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, bits, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  }};
  const sock_fprog program{.len = filter.size(), .filter = filter.data()};
  expect(::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
             ::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0,
         "a filter on system calls");
}

void require_success(const Work& work) {
  expect(Child(work).wait() == Fate::finished, "the child succeeds");
}

struct Folder {
  Folder() { fs::create_directory(path); }
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder() { fs::remove_all(path); }

  [[nodiscard]] Names names() const {
    Names found;
    for (const auto& entry : fs::directory_iterator(path)) found.insert(entry.path().filename());
    return found;
  }

  void create() const { run(Table::create(table, ScratchTable::small_rings()), a_node); }
  [[nodiscard]] bool opens() const { return Table::open(table).node("n1").has_value(); }
  [[nodiscard]] bool is_refused() const {
    return contains(message_of([&] { Table::open(table); }), "from another boot");
  }

  void refuse_nameless_files() const {
    refuse(SYS_openat, 2, O_TMPFILE & ~O_DIRECTORY, EOPNOTSUPP);
    expect(::open(path.c_str(), O_TMPFILE | O_RDWR, 0600) < 0, "O_TMPFILE is refused");
  }

  // These are for a child, since they give it a mount namespace of its own.
  void mount_memory() const { mount("tmpfs", path, 0, ""); }

  void take_own_boot_id() const {
    const std::string id = path + "/boot-id";
    std::ofstream(id) << "00000000-0000-4000-8000-000000000001\n";
    mount(id, boot_id_path, MS_BIND, "");
    expect(image_of(boot_id_path) == image_of(id), "another boot id");
  }

  static void hide_boot_id() {
    mount("proc", "/proc", 0, "subset=pid");
    expect(!fs::exists(boot_id_path), "no boot id");
  }

  static void mount(const std::string& source, const std::string& target, unsigned long flags,
                    const char* options) {
    expect(::unshare(CLONE_NEWNS) == 0 &&
               ::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0 &&
               ::mount(source.c_str(), target.c_str(), source.c_str(), flags, options) == 0,
           "a mount of its own");
  }

  static constexpr const char* boot_id_path = "/proc/sys/kernel/random/boot_id";
  // Unlike /tmp, /var/tmp is on disk.
  std::string path = "/var/tmp/berth-test-" + std::to_string(::getpid());
  std::string table = path + "/table";
};

TEST_CASE_FIXTURE(Folder, "without O_TMPFILE, a killed creator leaves a whole table or none") {
  bool renames = true;
  SUBCASE("by renaming") {}
  SUBCASE("by linking") {
    renames = false;
  }
  const auto hamper = [&] {
    refuse_nameless_files();
    if (!renames) refuse(SYS_renameat2, 4, RENAME_NOREPLACE, EINVAL);
  };
  int left_behind = 0;
  for (std::uint64_t nth = 1;; ++nth) {
    CAPTURE(nth);
    fs::remove(table);
    Child creator([&] {
      hamper();
      signal_at_store(nth, SIGKILL);
      Table::create(table, ScratchTable::small_rings());
    });
    const Fate fate = creator.wait();
    if (fate == Fate::finished) break;
    REQUIRE(fate == Fate::killed);
    const bool exists = fs::exists(table);
    left_behind += names().size() > (exists ? 1 : 0) ? 1 : 0;
    require_success([&] {
      hamper();
      const auto refusal = code_of([&] { Table::create(table, ScratchTable::small_rings()); });
      expect(exists ? refusal == ErrorCode::conflict : !refusal, "only a free name is taken");
    });
    CHECK(names() == Names{"table"});
    run(Table::open(table), a_node);
  }
  CHECK(left_behind >= 3);
  CHECK(names() == Names{"table"});
}

TEST_CASE_FIXTURE(Folder, "without O_TMPFILE, a creator spares the file of one that still lives") {
  Child slow([&] {
    refuse_nameless_files();
    signal_at_store(2, SIGSTOP);
    create();
  });
  REQUIRE(slow.wait() == Fate::stopped);
  require_success([&] {
    refuse_nameless_files();
    Table::create(path + "/other", ScratchTable::small_rings());
  });
  REQUIRE(names().size() == 2);
  slow.resume();
  CHECK(slow.wait() == Fate::finished);
  CHECK(names() == Names{"other", "table"});
}

TEST_CASE_FIXTURE(Folder, "without O_TMPFILE, a killed repair can be run again") {
  create();
  const Image foreign = from_another_boot(image_of(table));
  int left_behind = 0;
  for (std::uint64_t nth = 1;; nth += 1 + (nth / 4)) {
    CAPTURE(nth);
    restore(table, foreign);
    const auto repair = [&](std::uint64_t last_store) {
      return Child([&] {
               refuse_nameless_files();
               signal_at_store(last_store, SIGKILL);
               Table::repair(table);
             })
          .wait();
    };
    if (repair(nth) == Fate::finished) break;
    left_behind += names().size() > 1 ? 1 : 0;
    REQUIRE(repair(0) == Fate::finished);
    CHECK(opens());
    CHECK(names() == Names{"table"});
  }
  CHECK(left_behind >= 3);
}

TEST_CASE_FIXTURE(Folder, "the file that was made on tmpfs is of this boot, and a copy is not") {
  if (!may_unshare(CLONE_NEWNS)) return;
  Work enter_container;
  SUBCASE("under another boot id") {
    enter_container = [&] { take_own_boot_id(); };
  }
  SUBCASE("with no boot id") {
    enter_container = hide_boot_id;
  }
  Child host([&] {
    mount_memory();
    create();
    require_success([&] {
      enter_container();
      expect(opens() && Table::repair(table).problems.empty(), "the host's table opens as it is");
      restore(table, image_of(table));
      expect(is_refused(), "a copy is refused");
      Table::repair(table);
    });
    expect(opens(), "the host opens what the container made");
  });
  CHECK(host.wait() == Fate::finished);
}

TEST_CASE_FIXTURE(Folder, "a file on disk is of this boot while a process has it open") {
  if (!may_unshare(CLONE_NEWNS)) return;
  create();
  const auto in_container = [&](const std::function<bool()>& test) {
    return Child([&] {
             take_own_boot_id();
             expect(test(), "the verdict");
           }).wait() == Fate::finished;
  };
  CHECK(in_container([&] { return is_refused(); }));
  Child reader([&] {
    const Table held = Table::open(table, {.read_only = true});
    ::kill(::getpid(), SIGSTOP);
  });
  REQUIRE(reader.wait() == Fate::stopped);
  CHECK(in_container([&] { return opens() && Table::repair(table).problems.empty(); }));
  reader.signal(SIGKILL);
  CHECK(in_container([&] { return is_refused(); }));
}

TEST_CASE_FIXTURE(Folder, "a lock on the whole file does not make it of this boot") {
  create();
  restore(table, from_another_boot(image_of(table)));
  const int backup = ::open(table.c_str(), O_RDONLY);
  struct flock whole{.l_type = F_RDLCK, .l_whence = SEEK_SET, .l_start = 0, .l_len = 0, .l_pid = 0};
  REQUIRE(::fcntl(backup, F_OFD_SETLK, &whole) == 0);
  CHECK(is_refused());
  ::close(backup);
}

TEST_CASE_FIXTURE(Folder, "with no boot id, a file on disk opens again, and a copy does not") {
  if (!may_unshare(CLONE_NEWNS)) return;
  require_success([&] {
    hide_boot_id();
    create();
    expect(opens(), "it opens where it was made");
  });
  CHECK(opens());
  restore(table, image_of(table));
  CHECK(is_refused());
}

}  // namespace
}  // namespace berth::test
