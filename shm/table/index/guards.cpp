#include "guards.hpp"

#include <set>

#include "names.hpp"
#include "store/key_list.hpp"
#include "table/codec.hpp"
#include "terms.hpp"

namespace berth::table {
namespace {

// A newcomer cannot list the applications that are not its own, so their guards stand with those
// that bind all.
void add_shelf(store::KeyList& shelves, Guard::Binds whom, std::string_view owner,
               std::string_view anchor) {
  if (whom == Guard::Binds::app || whom == Guard::Binds::tagged_apps) {
    return shelves.add(mark_of(TermKind::guard), mark_of(whom), owner, nul, anchor);
  }
  shelves.add(mark_of(TermKind::guard), nul, anchor);
}

}  // namespace

bool is_among(Guard::Binds whom, std::string_view owner, const Newcomer& newcomer) {
  if (whom == Guard::Binds::app) return newcomer.app == owner;
  if (whom == Guard::Binds::other_apps) return newcomer.app != owner;
  return whom != Guard::Binds::tagged_apps || std::ranges::count(newcomer.app_tags, owner) != 0;
}

bool binds(const Guard& guard, const Newcomer& newcomer) {
  return is_among(guard.binds, guard.owner, newcomer) &&
         names_container(guard.tag, guard.requirements, newcomer.tags, newcomer.labels);
}

std::string guard_key(const Guard& guard) {
  std::string key(mark_of(TermKind::guard));
  Encoder(key).put(guard.binds, guard.is_shared() ? std::string_view() : guard.owner, guard.tag,
                   guard.scope, guard.most, guard.requirements);
  return key;
}

std::vector<std::string> guard_keys(std::span<const Guard> guards) {
  auto keys = transformed(guards, guard_key);
  sort_unique(keys);
  return keys;
}

Guard guard_from_key(std::string_view key) {
  Guard guard;
  Decoder(key.substr(1))
      .take(guard.binds, guard.owner, guard.tag, guard.scope, guard.most, guard.requirements);
  return guard;
}

std::vector<std::string> guard_shelf_keys(const Guard& guard) {
  store::KeyList shelves;
  for (const auto& anchor : anchors_of_target(guard.tag, guard.requirements)) {
    add_shelf(shelves, guard.binds, guard.owner, anchor);
  }
  return transformed(shelves.keys(), [](store::Key key) { return std::string(key.text); });
}

std::span<const store::Key> guard_shelves(const Newcomer& newcomer) {
  thread_local store::KeyList shelves;
  shelves.clear();
  for_each_anchor(newcomer.tags, newcomer.labels, [&](std::string_view anchor) {
    add_shelf(shelves, Guard::Binds::all, {}, anchor);
    add_shelf(shelves, Guard::Binds::app, newcomer.app, anchor);
    for (const auto& tag : newcomer.app_tags) {
      add_shelf(shelves, Guard::Binds::tagged_apps, tag, anchor);
    }
  });
  return shelves.keys();
}

std::vector<Guard> guards_against(const Snapshot& view, const Newcomer& newcomer,
                                  std::span<const store::Key> shelves) {
  // Most of the shelves do not exist, and each would be a cache miss of its own to rule out.
  term_shelves().prefetch_buckets(view, shelves);
  for (const store::Key key : shelves) term_shelves().prefetch_record(view, key);
  std::vector<Guard> found;
  for (const store::Key key : shelves) {
    term_shelves().for_each_on(view, key, [&](Ref<TermRecord> term) {
      found.push_back(guard_from_key(key_of(view, term)));
      if (!binds(found.back(), newcomer)) found.pop_back();
    });
  }
  std::ranges::sort(found);
  return found;
}

std::vector<std::string> holders_of(const Snapshot& view, const Guard& guard) {
  std::set<std::string> apps;
  for (const auto holder : classes_with(view, guard_key(guard)))
    apps.insert(key_of(view, view.get(holder[&ClassRecord::app])));
  return {apps.begin(), apps.end()};
}

}  // namespace berth::table
