#include "builder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>
#include <unordered_set>
#include <utility>

namespace berth::document {
namespace {

// Aliases may add this much, and so many times the file's size. That is ample for a template on
// every node, and stops aliases of aliases at once.
constexpr std::size_t free_alias_bytes = 4 << 20;
constexpr std::size_t alias_growth = 64;
constexpr std::size_t bytes_per_value = 8;

void refuse_duplicates(const std::vector<Value>& entries) {
  if (entries.size() < 2) return;
  std::vector<const Value*> sorted;
  sorted.reserve(entries.size());
  for (const Value& entry : entries) sorted.push_back(&entry);
  std::ranges::sort(sorted, {},
                    [](const Value* entry) { return std::tie(entry->key, entry->line); });
  const auto first = std::ranges::adjacent_find(sorted, {}, &Value::key);
  if (first == sorted.end()) return;
  refuse_line(first[1]->line, fmt::format("duplicate key {}, first on line {}",
                                          quote(first[0]->key), first[0]->line));
}

// A map's own keys win over merged ones, and an earlier source over a later one.
void merge(const Value& merged, std::vector<Value>& entries) {
  std::unordered_set<std::string> taken;
  for (const Value& entry : entries) taken.insert(entry.key);
  const auto sources = merged.kind == Value::Kind::list ? merged.children() : std::span(&merged, 1);
  for (const Value& source : sources) {
    if (source.kind != Value::Kind::map) {
      refuse_line(merged.line, "'<<' takes a map or a list of maps");
    }
    for (const Value& entry : source.children()) {
      if (taken.insert(entry.key).second) entries.push_back(entry);
    }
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
  unfinished_.push_back(
      {.whole = {.value = {.kind = kind, .line = line}, .bytes = bytes_per_value, .depth = 1},
       .anchor = anchor});
}

void Builder::close() {
  Unfinished done = std::move(unfinished_.back());
  unfinished_.pop_back();
  if (done.whole.value.kind == Value::Kind::map) refuse_duplicates(done.children);
  if (done.merged) merge(*done.merged, done.children);
  done.whole.value.shared_children =
      std::make_shared<const std::vector<Value>>(std::move(done.children));
  add(std::move(done.whole), done.anchor);
}

void Builder::alias(std::size_t line, Anchor anchor) {
  const auto found = anchors_.find(anchor);
  if (found == anchors_.end()) refuse_line(line, "this alias is inside the value that it names");
  Measured copy = found->second;
  if (copy.bytes > alias_bytes_left_) {
    refuse_line(line, fmt::format("aliases expand to over {} times the file's size", alias_growth),
                ErrorCode::limit);
  }
  alias_bytes_left_ -= copy.bytes;
  check_depth(line, copy.depth);
  copy.value.line = line;
  add(std::move(copy), no_anchor);
}

void Builder::add(Measured child, Anchor anchor) {
  if (unfinished_.empty()) {
    anchors_.clear();
    receiver_.document(child.value);
    return;
  }
  if (anchor != no_anchor) {
    anchors_[anchor] = child;
    child.value.anchored = true;
  }
  Unfinished& parent = unfinished_.back();
  parent.whole.bytes += child.bytes;
  parent.whole.depth = std::max(parent.whole.depth, child.depth + 1);
  if (parent.whole.value.kind == Value::Kind::map) {
    add_to_map(parent, std::move(child.value));
  } else if (in_streamed_items()) {
    receiver_.item(child.value);
  } else {
    parent.children.push_back(std::move(child.value));
  }
}

void Builder::add_to_map(Unfinished& map, Value value) {
  if (!map.key) {
    if (value.kind != Value::Kind::plain && value.kind != Value::Kind::string) {
      refuse_line(value.line,
                  "a key must be text, not null, a list or a map. If this is a template's {{ "
                  "placeholder }}, render it first");
    }
    map.key = std::move(value);
    return;
  }
  value.line = map.key->line;
  value.key = std::move(map.key->text);
  if (value.key != "<<" || map.key->kind != Value::Kind::plain) {
    map.children.push_back(std::move(value));
  } else if (map.merged) {
    refuse_line(value.line, "duplicate key '<<': merge several maps with `<<: [*a, *b]`");
  } else {
    map.merged = std::move(value);
  }
  map.key.reset();
}

void Builder::check_depth(std::size_t line, std::size_t depth) const {
  if (unfinished_.size() + depth <= max_depth) return;
  refuse_line(line, fmt::format("nested more than {} deep", max_depth), ErrorCode::limit);
}

// A list with an anchor has to stay whole for its aliases.
bool Builder::in_streamed_items() const {
  return receiver_.item && unfinished_.size() == 2 && unfinished_[1].anchor == no_anchor &&
         unfinished_[0].key && unfinished_[0].key->text == "items";
}

}  // namespace berth::document
