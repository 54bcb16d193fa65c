#include <berth/scheduler.hpp>

#include <benchmark/benchmark.h>
#include <dlfcn.h>

#include <string>

namespace {

// The library whose malloc this process really calls, whatever the build meant to link.
std::string allocator_in_use() {
  Dl_info where{};
  ::dladdr(::dlsym(RTLD_DEFAULT, "malloc"), &where);
  const std::string path = where.dli_fname;
  return path.substr(path.rfind('/') + 1);
}

}  // namespace

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  benchmark::AddCustomContext("allocator", allocator_in_use());
  benchmark::AddCustomContext("instruction_set", std::string(berth::instruction_set()));
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
}
