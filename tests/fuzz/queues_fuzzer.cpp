#include <berth/queues.hpp>

#include "fuzz.hpp"

using namespace berth::fuzz;

namespace {

constexpr const char* tree = R"(<configuration>
  <property name="yarn.scheduler.capacity.root.queues" value="default,etl,users,auto"/>
  <property name="yarn.scheduler.capacity.root.users.auto-create-child-queue.enabled" value="true"/>
  <property name="yarn.scheduler.capacity.root.auto.auto-queue-creation-v2.enabled" value="true"/>
</configuration>)";

void try_text(const berth::QueueText& text) {
  const auto first = unless_refused([&] { return berth::QueueRules::parse(text); });
  if (!first) return;
  const auto stored = berth::QueueRules::parse(first->text());
  for (const char* queue : {"", "etl", "auto.a.b"}) {
    const berth::Application application{
        .user = "ann.lee", .groups = {"ops", "etl"}, .name = "job", .queue = queue};
    require(stored.resolve(application).queue == first->resolve(application).queue,
            "the stored text gives the same answers");
  }
  // Throws if the JSON does not load.
  berth::QueueRules::parse({text.config, first->convert().json});
}

}  // namespace

// The input is tried as a whole configuration, and as rules in any format.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string text(as_text(data, size));
  try_text({text});
  try_text({tree, text});
  return 0;
}
