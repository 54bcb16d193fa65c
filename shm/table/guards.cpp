#include "guards.hpp"

#include <algorithm>

#include "codec.hpp"
#include "columns.hpp"
#include "names.hpp"

namespace berth::table {
namespace {

bool has(std::span<const std::string> names, std::string_view name) {
  return std::ranges::find(names, name) != names.end();
}

// A newcomer cannot list the applications that are not its own, so those guards are one family.
std::string family_key(Guard::Binds whom, std::string_view owner, std::string_view tag) {
  std::string who(1, static_cast<char>(whom));
  if (whom != Guard::Binds::other_apps) who += owner;
  return column_key(ColumnKind::guard_family, who, tag);
}

}  // namespace

bool binds(const Guard& guard, const Newcomer& newcomer) {
  if (guard.tag != any_tag && !has(newcomer.tags, guard.tag)) return false;
  switch (guard.binds) {
    case Guard::Binds::app:
      return newcomer.app == guard.owner;
    case Guard::Binds::other_apps:
      return newcomer.app != guard.owner;
    case Guard::Binds::tagged_apps:
      return has(newcomer.app_tags, guard.owner);
    case Guard::Binds::all:
      break;
  }
  return true;
}

std::string guard_key(const Guard& guard) {
  std::string key = column_key(ColumnKind::guard);
  Encoder(key).put(guard.binds, guard.owner, guard.tag, guard.scope, guard.most);
  return key;
}

Guard guard_from_key(std::string_view key) {
  Guard guard;
  Decoder(split_column_key(key).name)
      .take(guard.binds, guard.owner, guard.tag, guard.scope, guard.most);
  return guard;
}

std::string family_key(const Guard& guard) {
  return family_key(guard.binds, guard.owner, guard.tag);
}

std::vector<Guard> guards_against(const Snapshot& view, const Newcomer& newcomer) {
  std::vector<Guard> found;
  const auto search = [&](Guard::Binds whom, std::string_view owner, std::string_view tag) {
    const auto family = column_index().find(view, family_key(whom, owner, tag));
    if (!family) return;
    children_of(family).for_each(view, [&](Ref<Column> column) {
      Guard guard = guard_from_key(key_of(view, column));
      if (binds(guard, newcomer)) found.push_back(std::move(guard));
    });
  };
  const auto search_tag = [&](std::string_view tag) {
    search(Guard::Binds::all, {}, tag);
    search(Guard::Binds::app, newcomer.app, tag);
    search(Guard::Binds::other_apps, {}, tag);
    for (const auto& app_tag : newcomer.app_tags) search(Guard::Binds::tagged_apps, app_tag, tag);
  };
  search_tag(any_tag);
  for (const auto& tag : newcomer.tags) search_tag(tag);
  std::ranges::sort(found);
  return found;
}

}  // namespace berth::table
