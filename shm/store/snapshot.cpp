#include "snapshot.hpp"

#include <berth/error.hpp>

#include "draft.hpp"
#include "long_read.hpp"

namespace berth::store {

void throw_damaged(std::string_view what) {
  throw Error(ErrorCode::bad_table,
              "the table is damaged (" + std::string(what) + ")" + std::string(damage_remedy));
}

void Snapshot::refuse_offset() {
  throw_damaged("a reference points outside it");
}

void Snapshot::rewind(Offset offset, std::byte* copy, std::size_t bytes) const {
  if (rewound_ != nullptr) return rewound_->rewind(memory_, position_, offset, copy, bytes);
  journal::rewind(memory_, position_, offset, copy, bytes);
}

void Snapshot::read_draft(Offset offset, void* copy, std::size_t bytes) const {
  draft_->read(offset, static_cast<std::byte*>(copy), bytes);
}

const Snapshot* Snapshot::beneath_draft(Offset offset, std::size_t bytes) const {
  if (draft_->has_copied(offset, bytes)) return nullptr;
  const Snapshot& base = draft_->base();
  return base.draft_ == nullptr ? &base : base.beneath_draft(offset, bytes);
}

std::uint64_t Snapshot::lineage() const {
  return draft_ != nullptr ? draft_->lineage() : lineage_;
}

Snapshot Snapshot::last_commit() const {
  if (memory_.header == nullptr) return {memory_.heap, heap_bytes_};
  return position_ == exclusive ? Snapshot(memory_) : Snapshot(memory_, position_);
}

Snapshot Snapshot::base() const {
  return draft_ != nullptr ? draft_->base() : last_commit();
}

std::string Snapshot::text(Offset offset, std::size_t bytes) const {
  if (bytes > region_bytes) throw_damaged("a text is longer than any block");
  std::string copy(bytes, '\0');
  read(offset, copy.data(), bytes);
  return copy;
}

bool Snapshot::holds_text(Offset offset, std::string_view text) const {
  if (nothing_written()) {
    const auto* stored = reinterpret_cast<const char*>(address_of(offset, text.size()));
    bool is_same = false;
    read_in_place([&] { is_same = text == std::string_view(stored, text.size()); });
    if (nothing_written()) return is_same;
  }
  std::array<char, 128> part;
  for (std::size_t done = 0; done < text.size(); done += part.size()) {
    const auto expected = text.substr(done, part.size());
    read(offset + done, part.data(), expected.size());
    if (expected != std::string_view(part.data(), expected.size())) return false;
  }
  return true;
}

}  // namespace berth::store
