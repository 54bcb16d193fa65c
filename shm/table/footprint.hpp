#pragma once

// What one container adds to the derived state: its columns and its resources. Placing, releasing,
// moving a node, trying a gang on a draft and the audit all get it from here.

#include <berth/cluster.hpp>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "codec.hpp"
#include "columns.hpp"
#include "guards.hpp"
#include "layout.hpp"
#include "names.hpp"

namespace berth::table {

// The bytes kept with an allocation: tags, resources, guards' keys, then what only people read.
// Its tags are a set already.
std::string encode_payload(const Allocation& allocation, std::span<const Guard> guards);
void decode_payload(std::string_view payload, Allocation& allocation);

// It only views the strings that it is given.
struct Footprint {
  std::string_view app;
  std::span<const std::string> app_tags;
  std::string_view payload;

  // Calls `visit(tag)` for "*" and each tag.
  template <class Visit>
  Decoder for_each_tag(const Visit& visit) const {
    Decoder decoder(payload);
    visit(any_tag);
    for (auto left = decoder.next<std::size_t>(); left > 0; --left) {
      visit(decoder.next<std::string_view>());
    }
    return decoder;
  }

  // Calls `visit(name, thousandths)`.
  template <class Visit>
  Decoder for_each_resource(const Visit& visit) const {
    Decoder decoder = for_each_tag([](std::string_view) {});
    for (auto left = decoder.next<std::size_t>(); left > 0; --left) {
      const auto name = decoder.next<std::string_view>();
      visit(name, decoder.next<std::int64_t>());
    }
    return decoder;
  }

  // Calls `visit(key)`, with parents before their children or after them.
  template <class Visit>
  void for_each_column(bool parents_first, const Visit& visit) const {
    std::string key;
    const auto name = [&](ColumnKind kind, std::string_view owner, std::string_view tag) {
      assign_column_key(key, kind, owner, tag);
      visit(std::string_view(key));
    };
    for_each_tag([&](std::string_view tag) {
      name(ColumnKind::all_tag, {}, tag);
      name(ColumnKind::app_tag, app, tag);
      for (const auto& app_tag : app_tags) name(ColumnKind::tagged_app_tag, app_tag, tag);
    });
    Decoder decoder = for_each_resource([](std::string_view, std::int64_t) {});
    for (auto left = decoder.next<std::size_t>(); left > 0; --left) {
      const auto guard = decoder.next<std::string_view>();
      key = family_key(guard_from_key(guard));
      visit(parents_first ? std::string_view(key) : guard);
      visit(parents_first ? guard : std::string_view(key));
    }
  }
};

// The strings of a stored allocation's footprint.
class StoredFootprint {
 public:
  StoredFootprint(const Snapshot& view, Ref<AllocationRecord> allocation);

  [[nodiscard]] Footprint get() const {
    return {.app = app_, .app_tags = app_tags_, .payload = payload_};
  }

 private:
  std::string app_;
  std::vector<std::string> app_tags_;
  std::string payload_;
};

// `sign` is 1 to add it to the node, and -1 to take it away.
void apply_footprint(Transaction& transaction, const Footprint& footprint, Ref<NodeRecord> node,
                     int sign);

}  // namespace berth::table
