#include "description.hpp"

#include "names.hpp"
#include "table/codec.hpp"
#include "table/index/resources.hpp"

namespace berth::table {
namespace {

// Encodes the record's fields of that part, but takes those that `overrides` has from there.
template <unsigned Part, class Record, class Overrides>
void put_fields(std::string& bytes, const Record& record, const Overrides& overrides) {
  Encoder encoder(bytes);
  for_each_row<Record, Part>([&](const auto& row) {
    [[maybe_unused]] const auto check = [&](std::string_view text) {
      if (!is_utf8(text)) check_utf8(concatenated({"the ", row.field.name}), text);
    };
    const auto put = [&](const auto& value) {
      if constexpr (Part == part::rules) for_each_text(value, check);
      encoder.put(value);
    };
    if constexpr (std::remove_cvref_t<decltype(row)>::template is_of<Overrides>) {
      put(row.of(overrides));
    } else {
      put(row.of(record));
    }
  });
}

template <class Record, class Overrides>
Rules encode_rules(const Record& record, const Overrides& overrides,
                   std::span<const std::string> guard_keys) {
  std::string bytes = encode(guard_keys);
  put_fields<part::rules>(bytes, record, overrides);
  if (are_defaults(bytes)) return {};
  const std::uint32_t hash = store::Key(bytes).hash;
  return {.bytes = std::move(bytes), .hash = hash};
}

}  // namespace

OwnedDescription::OwnedDescription(const Allocation& allocation,
                                   std::span<const std::string> guard_keys)
    : rules(encode_rules(allocation, allocation, guard_keys)) {
  encode_facts(allocation, facts);
}

OwnedDescription::OwnedDescription(const Request& request, const CanonicalFields& canonical,
                                   std::span<const std::string> guard_keys)
    : rules(encode_rules(request, canonical, guard_keys)) {
  put_fields<part::facts>(facts, request, canonical);
}

void check_labels(const ContainerLabels& labels) {
  check_limit("labels", labels.size(), limits::container_labels);
  for (const auto& [key, value] : labels) check_label(key, value);
}

void encode_facts(const Allocation& allocation, std::string& facts) {
  check_name("the application's id", allocation.app);
  check_resources(allocation.resources);
  check_labels(allocation.labels);
  check_limit("tags", allocation.tags.size(), limits::tags);
  for (const auto& tag : allocation.tags) check_tag("the tag", tag);

  thread_local struct {
    std::vector<std::string_view> tags;
  } sorted;
  sorted.tags.assign(allocation.tags.begin(), allocation.tags.end());
  sort_unique(sorted.tags);
  facts.clear();
  put_fields<part::facts>(facts, allocation, sorted);
}

std::vector<std::string> decode_description(std::string_view facts, std::string_view rules,
                                            Allocation& allocation) {
  std::vector<std::string> guard_keys;
  Decoder(facts).take(only<part::facts>(allocation));
  if (!rules.empty()) Decoder(rules).take(guard_keys, only<part::rules>(allocation));
  return guard_keys;
}

std::string encode_payload(const Allocation& allocation) {
  std::string payload = encode(only<part::own>(allocation));
  if (are_defaults(payload)) payload.clear();
  return payload;
}

Request request_of(Allocation allocation) {
  Request request;
  for_each_field([](const Field&, auto& to, auto& from) { to = std::move(from); }, request,
                 allocation);
  return request;
}

}  // namespace berth::table
