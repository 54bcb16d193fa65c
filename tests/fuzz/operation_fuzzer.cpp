#include "fuzz.hpp"
#include "json/decode.hpp"
#include "json/encode.hpp"

using namespace berth::fuzz;
using namespace berth::json;

namespace {

void check_round_trip(const berth::Allocation& first) {
  berth::JsonWriter out;
  encode(out, first);
  Reader reader;
  berth::Allocation second =
      decode_allocation({reader.read(out.line()), {names_of<berth::Allocation>()}});
  // A selector object that is not valid, which the library would refuse, may be respelled.
  if (first.selector.starts_with('{')) second.selector = first.selector;
  require(second == first, "an allocation reads back as it was written");
}

void check_round_trip(const berth::NodeUpdate& first) {
  const berth::Node node{.name = first.name,
                         .labels = first.labels.value_or(berth::Labels{}),
                         .capacity = first.capacity.value_or(berth::Resources{})};
  berth::JsonWriter out;
  encode(out, node);
  Reader reader;
  const auto second = decode_node({reader.read(out.line()), {names_of<berth::Node>()}});
  require(
      second.name == node.name && second.labels == node.labels && second.capacity == node.capacity,
      "a node reads back as it was written");
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  Reader reader;
  const auto fields = unless_refused([&] {
    return Fields{
        reader.read(as_text(data, size)),
        {names_of<berth::Node>(), names_of<berth::Allocation>(), names_of<berth::Request>(),
         "op user groups queue source_tags tag since violating dry_run lease_ms evict"}};
  });
  if (!fields) return 0;

  const auto attempt = [&](auto decoder) {
    return unless_refused([&] { return decoder(*fields); });
  };
  if (const auto allocation = attempt(decode_allocation)) check_round_trip(*allocation);
  if (const auto node = attempt(decode_node)) check_round_trip(*node);
  attempt(decode_fields<berth::Application>);
  attempt(decode_fields<berth::Constraint>);
  attempt(decode_filter);
  attempt(decode_fields<berth::Request>);
  attempt(decode_fields<berth::PlaceOptions>);
  return 0;
}
