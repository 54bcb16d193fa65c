#include "selection.hpp"

#include "mix.hpp"
#include "names.hpp"
#include "table/codec.hpp"
#include "table/log/signals.hpp"
#include "terms.hpp"

namespace berth::table {

Selection::Selection(std::string_view target, std::span<const Requirement> requirements,
                     Owners owners) {
  if (!is_bracketed(target) && target != any_tag) term_.emplace(term_key(TermKind::tag, target));
  tests_.reserve(requirements.size());
  for (const Requirement& requirement : requirements) {
    Test& test = tests_.emplace_back(Test{.negated = requirement.negated});
    for (const auto& value : requirement.values) {
      test.terms.emplace_back(
          concatenated({mark_of(TermKind::label), requirement.key, nul, value}));
    }
    if (requirement.test == Requirement::Test::values) continue;
    test.shelf.emplace(term_key(TermKind::label, requirement.key));
    if (requirement.test == Requirement::Test::word) {
      test.terms.emplace_back(term_key(TermKind::tag, requirement.key));
    } else {
      test.comparison = requirement;
    }
  }
  finish(owners);
}

Selection::Selection(const std::string& guard_key, Owners owners) : term_(guard_key) {
  finish(owners);
}

void Selection::finish(Owners owners) {
  if (!owners.app_tag.empty()) app_tag_ = owners.app_tag;
  if (!owners.app.empty()) {
    signature_ = signature_of(app_.emplace(term_key(TermKind::app, owners.app)).get());
  } else if (!term_ && std::ranges::all_of(tests_, &Test::negated)) {
    term_.emplace(term_key(TermKind::any));
  }
  if (term_) signature_ |= signature_of(term_->get());
  for (const Test& test : tests_) {
    if (test.lists_its_classes() && test.terms.size() == 1) {
      signature_ |= signature_of(test.terms[0].get());
    }
  }
}

std::uint64_t Selection::hash() const {
  std::uint64_t hash = store::Key(app_tag_).hash;
  for (const auto* term : {&term_, &app_}) hash = mix(hash, *term ? (*term)->get().hash : 0);
  for (const Test& test : tests_) {
    hash = mix(hash, test.negated ? 1 : 0);
    for (const store::HashedKey& term : test.terms) hash = mix(hash, term.get().hash);
    if (test.shelf) hash = mix(hash, test.shelf->get().hash);
    if (!test.comparison) continue;
    hash = mix(mix(hash, test.comparison->number), static_cast<unsigned>(test.comparison->test));
  }
  return hash;
}

std::vector<std::uint32_t> Selection::signal_subjects() const {
  const auto subject_of = [&](const store::HashedKey& term) {
    return app_ ? term_in_app(term.get().hash, app_->get().hash) : term.get().hash;
  };
  if (term_) return {subject_of(*term_)};
  const auto test = std::ranges::find_if(tests_, &Test::lists_its_classes);
  if (test == tests_.end()) {
    return {app_ ? app_->get().hash : store::Key(term_key(TermKind::any)).hash};
  }
  return transformed(test->terms, subject_of);
}

ClassFinder::Bound& ClassFinder::add_test(std::span<const store::HashedKey> terms) {
  Bound& bound = tests_.emplace_back();
  bound.first = terms_.size();
  for (const store::HashedKey& key : terms) {
    if (const auto term = term_index().find(*view_, key.get())) terms_.push_back(term);
  }
  bound.end = terms_.size();
  bound.lacks_terms = bound.end - bound.first < terms.size();
  return bound;
}

void ClassFinder::bind(const Snapshot& view, const Selection& selection) {
  view_ = &view;
  selection_ = &selection;
  terms_.clear();
  tests_.clear();
  if (selection.term_) add_test({&*selection.term_, 1});
  for (const Selection::Test& test : selection.tests_) {
    Bound& bound = add_test(test.terms);
    if (test.shelf) bound.shelf = term_shelves().find(view, test.shelf->get());
    if (test.comparison) bound.comparison = &*test.comparison;
    bound.negated = test.negated;
    if (test.negated && bound.end == bound.first && !bound.shelf) tests_.pop_back();
  }
  if (selection.app_) add_test({&*selection.app_, 1});
  choose_driver();
}

// The driver is the test that the fewest classes pass. A test with a shelf counts as the largest.
void ClassFinder::choose_driver() {
  bool is_first = true;
  for (const Bound& bound : tests_) {
    if (bound.negated) continue;
    std::uint64_t classes = 0;
    std::uint64_t members = 0;
    for (std::size_t i = bound.first; i < bound.end; ++i) {
      classes += view_->get(terms_[i][&TermRecord::classes][&Bag<Posting>::end]).size;
      members += view_->get(terms_[i][&TermRecord::members]);
    }
    if (bound.shelf) classes = members = UINT64_MAX;
    most_members_ = is_first ? members : std::min(most_members_, members);
    if (!std::exchange(is_first, false) && classes >= most_classes_) continue;
    most_classes_ = classes;
    driver_ = bound;
  }
  is_exact_ = tests_.size() == 1 && !driver_.shelf && selection_->app_tag_.empty();
}

std::span<const Ref<ClassRecord>> ClassFinder::find() {
  found_.clear();
  for (std::size_t i = driver_.first; i < driver_.end; ++i) add_candidates(terms_[i]);
  if (driver_.shelf) {
    records_on(driver_.shelf).for_each(*view_, [&](Ref<TermRecord> term) { add_candidates(term); });
    // A word may be both a tag and a key of one class.
    std::ranges::sort(found_, {}, &Ref<ClassRecord>::word);
    found_.erase(std::unique(found_.begin(), found_.end()), found_.end());
  }
  if (!is_exact_) std::erase_if(found_, [&](Ref<ClassRecord> each) { return !matches(each); });
  return found_;
}

std::uint64_t ClassFinder::count() {
  if (const auto term = sole_term()) return view_->get(term[&TermRecord::members]);
  std::uint64_t members = 0;
  for (const auto each : find()) members += size_of(*view_, each);
  return members;
}

// Each container that comes or goes rewrites the count of members in each of its terms. A term that
// the table lacks may have had members then, so it vouches for nothing.
bool ClassFinder::is_unchanged_since(store::Watermark commit) const {
  const auto is_unwritten = [&](Ref<TermRecord> term) {
    return view_->is_unwritten_since(term[&TermRecord::members].offset, commit);
  };
  const auto vouches = [&](const Bound& bound) {
    return !bound.negated && !bound.shelf && !bound.lacks_terms &&
           std::all_of(terms_.data() + bound.first, terms_.data() + bound.end, is_unwritten);
  };
  return selection_->app_tag_.empty() && std::ranges::any_of(tests_, vouches);
}

void ClassFinder::add_candidates(Ref<TermRecord> term) {
  const std::uint32_t wanted = selection_->signature_;
  store::bag::for_each(*view_, view_->get(term[&TermRecord::classes]), [&](Posting posting) {
    if ((posting.signature & wanted) != wanted) [[likely]]
      return;
    view_->prefetch(posting.holder.offset(), 2 * store::cache_line_bytes);
    found_.push_back(posting.holder);
  });
}

bool ClassFinder::matches(Ref<ClassRecord> candidate) {
  const ClassRecord record = view_->get(candidate);
  links_.resize(record.terms);
  view_->read(ClassLinks(candidate, record).terms.offset, links_.data(),
              links_.size() * sizeof(TermLink));
  const auto holds = [&](const Bound& bound) { return passes(bound) != bound.negated; };
  return std::ranges::all_of(tests_, holds) &&
         (selection_->app_tag_.empty() || has_app_tag(record.app));
}

bool ClassFinder::passes(const Bound& bound) {
  const auto wanted = std::span(terms_).subspan(bound.first, bound.end - bound.first);
  return std::ranges::any_of(links_, [&](TermLink link) {
    return std::ranges::find(wanted, link.term) != wanted.end() ||
           (bound.shelf && is_from_shelf(bound, link.term));
  });
}

bool ClassFinder::is_from_shelf(const Bound& bound, Ref<TermRecord> term) {
  if (view_->get(term[&TermRecord::shelf]) != bound.shelf) return false;
  if (!bound.comparison) return true;
  const std::string_view key = copy_of(stored_key(*view_, term));
  return bound.comparison->admits_number(key.substr(key.find('\0') + 1));
}

bool ClassFinder::has_app_tag(Ref<AppRecord> app) {
  const Blob details = view_->get(app[&AppRecord::details]);
  Decoder tags(copy_of({.offset = details.bytes.offset(), .bytes = details.size}));
  for (auto left = tags.done() ? 0 : tags.next<std::size_t>(); left > 0; --left) {
    if (tags.next<std::string_view>() == selection_->app_tag_) return true;
  }
  return false;
}

std::string_view ClassFinder::copy_of(store::Stored text) {
  if (text.bytes > store::largest_block_bytes) store::throw_damaged("a text is too long");
  text_.resize(text.bytes);
  view_->read(text.offset, text_.data(), text.bytes);
  return text_;
}

}  // namespace berth::table
