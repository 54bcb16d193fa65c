#include "guards.hpp"

#include <algorithm>
#include <set>

#include "codec.hpp"
#include "names.hpp"
#include "terms.hpp"

namespace berth::table {
namespace {

// A newcomer cannot list the applications that are not its own, so their guards stand with those
// that bind all.
void assign_shelf_key(std::string& key, Guard::Binds whom, std::string_view owner,
                      std::string_view anchor) {
  key.assign(1, static_cast<char>(TermKind::guard));
  if (whom == Guard::Binds::app || whom == Guard::Binds::tagged_apps) {
    key.append(1, static_cast<char>(whom)).append(owner);
  }
  key.append(1, '\0').append(anchor);
}

}  // namespace

bool is_among(Guard::Binds whom, std::string_view owner, const Newcomer& newcomer) {
  switch (whom) {
    case Guard::Binds::app:
      return newcomer.app == owner;
    case Guard::Binds::other_apps:
      return newcomer.app != owner;
    case Guard::Binds::tagged_apps:
      return std::ranges::count(newcomer.app_tags, owner) != 0;
    case Guard::Binds::all:
      break;
  }
  return true;
}

bool binds(const Guard& guard, const Newcomer& newcomer) {
  return is_among(guard.binds, guard.owner, newcomer) &&
         names_container(guard.tag, guard.requirements, newcomer.tags, newcomer.labels);
}

std::string guard_key(const Guard& guard) {
  std::string key = term_key(TermKind::guard);
  Encoder(key).put(guard.binds, guard.is_shared() ? std::string() : guard.owner, guard.tag,
                   guard.scope, guard.most, guard.requirements);
  return key;
}

std::vector<std::string> guard_keys(std::span<const Guard> guards) {
  std::vector<std::string> keys(guards.size());
  std::ranges::transform(guards, keys.begin(), guard_key);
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
  std::vector<std::string> keys;
  for (const auto& anchor : anchors_of_target(guard.tag, guard.requirements)) {
    assign_shelf_key(keys.emplace_back(), guard.binds, guard.owner, anchor);
  }
  return keys;
}

void for_each_guard_shelf(const Newcomer& newcomer, const std::function<void(store::Key)>& visit) {
  std::string text;
  const auto give = [&](Guard::Binds whom, std::string_view owner, std::string_view anchor) {
    assign_shelf_key(text, whom, owner, anchor);
    visit(text);
  };
  for (const auto& anchor : anchors_of_container(newcomer.tags, newcomer.labels)) {
    give(Guard::Binds::all, {}, anchor);
    give(Guard::Binds::app, newcomer.app, anchor);
    for (const auto& app_tag : newcomer.app_tags) give(Guard::Binds::tagged_apps, app_tag, anchor);
  }
}

std::vector<Guard> guards_against(const Snapshot& view, const Newcomer& newcomer,
                                  std::vector<PolicySubject>& subjects) {
  std::vector<Guard> found;
  for_each_guard_shelf(newcomer, [&](store::Key key) {
    subjects.push_back(policy_subject(key));
    const auto shelf = term_shelf_index().find(view, key);
    if (!shelf) return;
    terms_on(shelf).for_each(view, [&](Ref<TermRecord> term) {
      Guard guard = guard_from_key(key_of(view, term));
      if (binds(guard, newcomer)) found.push_back(std::move(guard));
    });
  });
  std::ranges::sort(found);
  return found;
}

std::vector<std::string> holders_of(const Snapshot& view, const Guard& guard) {
  std::set<std::string> apps;
  if (const auto term = term_index().find(view, guard_key(guard))) {
    store::bag::for_each(view, view.get(term[&TermRecord::classes]), [&](Posting posting) {
      apps.insert(key_of(view, view.get(posting.holder[&ClassRecord::app])));
    });
  }
  return {apps.begin(), apps.end()};
}

}  // namespace berth::table
