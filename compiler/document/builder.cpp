#include "builder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>
#include <tuple>
#include <utility>

namespace berth::document {
namespace {

// Aliases may add this much, and so many times the file's size. That is ample for a template on
// every node, and stops aliases of aliases at once.
constexpr std::size_t free_alias_bytes = 4 << 20;
constexpr std::size_t alias_growth = 64;
constexpr std::size_t bytes_per_value = 8;

// The last entry with a key wins, so the sources are added last first.
void merge(const Value& merged, std::vector<Value>& entries) {
  const auto sources = merged.kind == Value::Kind::list ? merged.children() : std::span(&merged, 1);
  for (const Value& source : std::views::reverse(sources)) {
    if (source.kind != Value::Kind::map) {
      refuse_line(merged.line, "'<<' takes a map or a list of maps");
    }
    for (const Value& entry : source.children()) entries.emplace_back(entry).merged = true;
  }
}

}  // namespace

Builder::Builder(const Receiver& receiver, std::size_t text_bytes)
    : receiver_(receiver), alias_bytes_left_(free_alias_bytes + (alias_growth * text_bytes)) {}

void Builder::scalar(Value::Kind kind, std::size_t line, std::string text, Anchor anchor) {
  const std::size_t bytes = bytes_per_value + text.size();
  add({.value = {.kind = kind, .line = line, .text = std::move(text)}, .bytes = bytes}, anchor);
}

void Builder::open(Value::Kind kind, std::size_t line, Anchor anchor) {
  check_depth(line, 1);
  if (!anchor.empty()) anchors_.erase(std::string(anchor));
  Unfinished& opened = unfinished_.emplace_back();
  opened.whole = {.value = {.kind = kind, .line = line}, .bytes = bytes_per_value, .depth = 1};
  opened.anchor = anchor;
}

void Builder::close() {
  Unfinished done = std::move(unfinished_.back());
  unfinished_.pop_back();
  if (done.whole.value.kind == Value::Kind::map) settle_repeats(done.children);
  done.whole.value.shared_children =
      std::make_shared<const std::vector<Value>>(std::move(done.children));
  add(std::move(done.whole), done.anchor);
}

void Builder::alias(std::size_t line, Anchor anchor) {
  const auto found = anchors_.find(std::string(anchor));
  if (found == anchors_.end()) {
    refuse_line(line, "the alias " + quote(anchor) +
                          " has no anchor before it, or is inside the value that it names");
  }
  Measured copy = found->second;
  if (copy.bytes > alias_bytes_left_) {
    refuse_line(line, fmt::format("aliases expand to over {} times the file's size", alias_growth),
                ErrorCode::limit);
  }
  alias_bytes_left_ -= copy.bytes;
  check_depth(line, copy.depth);
  copy.value.line = line;
  add(std::move(copy), {});
}

void Builder::add(Measured child, Anchor anchor) {
  if (unfinished_.empty()) {
    anchors_.clear();
    receiver_.document(child.value);
    return;
  }
  if (!anchor.empty()) {
    anchors_[std::string(anchor)] = child;
    child.value.anchored = true;
  }
  Unfinished& parent = unfinished_.back();
  parent.whole.bytes += child.bytes;
  parent.whole.depth = std::max(parent.whole.depth, child.depth + 1);
  if (parent.whole.value.kind == Value::Kind::map) {
    add_to_map(parent, std::move(child.value));
  } else if (!in_streamed_items() || !receiver_.item(child.value, unfinished_[0].children)) {
    parent.children.push_back(std::move(child.value));
  }
}

void Builder::add_to_map(Unfinished& map, Value value) const {
  if (!map.key) {
    map.key = as_key(std::move(value));
    return;
  }
  value.line = map.key->line;
  value.key = std::move(map.key->text);
  if (value.key != "<<" || map.key->kind != Value::Kind::plain) {
    map.children.push_back(std::move(value));
  } else if (std::exchange(map.has_merge, true) && receiver_.kubectl_warnings == nullptr) {
    refuse_line(value.line, "duplicate key '<<': merge several maps with `<<: [*a, *b]`");
  } else {
    merge(value, map.children);
  }
  map.key.reset();
}

Value Builder::as_key(Value value) const {
  if (value.kind != Value::Kind::plain && value.kind != Value::Kind::string) {
    refuse_line(value.line,
                "a key must be text, not null, a list or a map. If this is a template's {{ "
                "placeholder }}, render it first");
  }
  // Text that was copied from a web page often has these, and would lose its structure.
  if (value.kind == Value::Kind::plain &&
      (value.text.starts_with("\u00a0") || value.text.find(":\u00a0") != std::string::npos)) {
    refuse_line(value.line, "not valid YAML: use spaces, not no-break spaces", ErrorCode::syntax);
  }
  if (receiver_.kubectl_warnings == nullptr) return value;
  if (const auto literal = kubectl_literal(value); literal && *literal != value.text) {
    receiver_.kubectl_warnings->push_back(fmt::format("line {}: without quotes, the key {} is {}",
                                                      value.line, quote(value.text), *literal));
    value.text = *literal;
  }
  return value;
}

void Builder::settle_repeats(std::vector<Value>& entries) const {
  if (entries.size() < 2) return;
  std::vector<Value*> sorted;
  sorted.reserve(entries.size());
  for (Value& entry : entries) sorted.push_back(&entry);
  std::ranges::sort(sorted, {}, [&](const Value* entry) {
    const bool outranks = !entry->merged && receiver_.kubectl_warnings == nullptr;
    return std::tuple(std::string_view(entry->key), outranks, entry);
  });
  for (std::size_t at = 1; at < sorted.size(); ++at) {
    Value& earlier = *sorted[at - 1];
    const Value& later = *sorted[at];
    if (earlier.key != later.key) continue;
    if (!earlier.merged && !later.merged) report_repeat(earlier, later);
    earlier.line = 0;  // No line has this number, so it marks what is to go.
  }
  std::erase_if(entries, [](const Value& entry) { return entry.line == 0; });
}

void Builder::report_repeat(const Value& earlier, const Value& later) const {
  const std::string what =
      fmt::format("duplicate key {}, first on line {}", quote(later.key), earlier.line);
  if (receiver_.kubectl_warnings == nullptr) refuse_line(later.line, what);
  // kubectl would lose the first of two objects, which nobody means.
  if (unfinished_.empty() && (later.key == "kind" || later.key == "items")) {
    refuse_line(later.line, what + ": put a line of --- between two objects");
  }
  if (earlier.children().empty() && later.children().empty() && earlier.text == later.text) return;
  receiver_.kubectl_warnings->push_back(
      fmt::format("line {}: {}: as in kubectl, the last one counts", later.line, what));
}

void Builder::check_depth(std::size_t line, std::size_t depth) const {
  if (unfinished_.size() + depth <= max_depth) return;
  refuse_line(line, fmt::format("nested more than {} deep", max_depth), ErrorCode::limit);
}

// A list with an anchor has to stay whole for its aliases.
bool Builder::in_streamed_items() const {
  return receiver_.item && unfinished_.size() == 2 && unfinished_[1].anchor.empty() &&
         unfinished_[1].children.empty() && unfinished_[0].key &&
         unfinished_[0].key->text == "items";
}

}  // namespace berth::document
