#include "findings.hpp"

#include <unordered_map>

#include "names.hpp"
#include "table/index/classes.hpp"
#include "table/index/terms.hpp"

namespace berth::table {
namespace {

class ClassAuditor : Findings {
 public:
  using Findings::Findings;

  void run() {
    for (const auto each : class_index().all(view_)) check_class(each);
    if (members_ != allocation_index().size(view_)) {
      report("the table", "has allocations that no class lists");
    }
    for (const auto rules : rules_index().all(view_)) check_rules(rules);
    if (!rules_users_.empty()) report("the table", "has lost the rules of a class");
    for (const auto term : term_index().all(view_)) check_term(term);
    if (!terms_.empty()) report("the table", "has lost a term");
    check_lists();
  }

 private:
  struct Expected {
    std::uint32_t classes = 0;
    std::uint32_t members = 0;
    std::unique_ptr<ColumnDigest> column;  // This is null unless the term has a column.
  };

  void check_class(Ref<ClassRecord> of) {
    const ClassRecord record = view_.get(of);
    const OwnedDescription description = description_of(view_, of);
    parts_.read(description);
    const auto subject = "a class of application " + quote(parts_.app);
    const std::string key = key_of(view_, of);
    if (class_index().find(view_, {key, class_hash(description)}) != of) {
      report(subject, "cannot be found");
    }
    if (const auto rules = ClassKey(key).rules) ++rules_users_[rules.word];
    if (record.app != app_index().find(view_, parts_.app) || !has_right_links(of, record)) {
      return report(subject, "has wrong links");
    }
    std::vector<ColumnDigest*> columns;
    for_each_term(view_, of, [&](TermLink link) {
      Expected& term = terms_[link.term.word];
      ++term.classes;
      term.members += record.members.end.size;
      if (!view_.get(link.term[&TermRecord::column])) return;
      if (!term.column) term.column = std::make_unique<ColumnDigest>();
      columns.push_back(term.column.get());
    });
    if (!has_right_members(of, columns)) report(subject, "has the wrong members");
  }

  [[nodiscard]] bool has_right_links(Ref<ClassRecord> of, const ClassRecord& record) const {
    if (record.terms != parts_.terms.size() || record.resources != parts_.resources.size()) {
      return false;
    }
    const ClassLinks links(of, record);
    std::uint32_t signature = 0;
    for (const store::Key term : parts_.terms) signature |= signature_of(term);
    for (std::size_t i = 0; i < record.terms; ++i) {
      const TermLink link = view_.get(links.terms + i);
      const Posting posting = view_.get(link.posting);
      if (!link.term || link.term != term_index().find(view_, parts_.terms[i]) ||
          posting.holder != of || posting.signature != signature) {
        return false;
      }
    }
    for (std::size_t i = 0; i < record.resources; ++i) {
      const ResourceLink link = view_.get(links.resources + i);
      const auto [name, amount] = parts_.resources[i];
      if (link.resource != resource_index().find(view_, name) || link.thousandths != amount) {
        return false;
      }
    }
    return true;
  }

  // Returns whether `test(item, its place)` holds for every item of the bag.
  template <class T, class Test>
  bool all_in(At<Bag<T>> bag, const Test& test) const {
    for (auto end = view_.get(bag).end; end.size > 0; end = store::bag::without_last(view_, end)) {
      const At<T> place = store::bag::last(bag, end);
      if (!test(view_.get(place), Ref<T>::to(place.offset))) return false;
    }
    return true;
  }

  bool has_right_members(Ref<ClassRecord> of, const std::vector<ColumnDigest*>& columns) {
    const auto members = of[&ClassRecord::members];
    return view_.get(members).end.size > 0 &&
           all_in(members, [&](Member member, Ref<Member> place) {
             const AllocationRecord container = view_.get(member.container);
             const Location location = view_.get(container.node[&NodeRecord::location]);
             for (ColumnDigest* column : columns) column->add(location);
             ++members_;
             return container.membership.of == of && container.membership.place == place &&
                    location[node_scope] == member.slot;
           });
  }

  void check_rules(Ref<RulesRecord> rules) {
    const auto users = rules_users_.extract(rules.word);
    if (!users || users.mapped() != view_.get(rules[&RulesRecord::users]) ||
        rules_index().find(view_, key_of(view_, rules)) != rules) {
      report("the table", "miscounts the classes that share some rules");
    }
  }

  void check_term(Ref<TermRecord> term) {
    const std::string key = key_of(view_, term);
    const auto subject = "term " + quote(key);
    const TermRecord record = view_.get(term);
    const auto expected = terms_.extract(term.word);
    if (!expected) return report(subject, "counts what is not there");
    const auto is_linked = [&](Posting posting, Ref<Posting> place) {
      return view_.get(link_to(view_, posting.holder, term)).posting == place;
    };
    if (record.classes.end.size != expected.mapped().classes ||
        record.members != expected.mapped().members ||
        !all_in(term[&TermRecord::classes], is_linked)) {
      report(subject, "has the wrong classes");
    }
    if (record.column) check_counts(subject, view_.get(record.column), *expected.mapped().column);
    const auto shelves = shelves_for_term(key);
    if (record.shelf ? !term_shelves().holds(view_, term, shelves) : !shelves.empty())
      report(subject, "is on the wrong shelf");
    columns_ += record.column ? 1 : 0;
    shelved_ += record.shelf ? 1 : 0;
    under_review_ += record.retry_from == TermRecord::under_review ? 1 : 0;
  }

  void check_lists() {
    std::size_t on_shelves = 0;
    bool sound = true;
    for (const auto shelf : term_shelves().all(view_)) {
      const std::size_t size = walk(records_on(shelf), [&](Ref<TermRecord> term) {
        sound = sound && view_.get(term[&TermRecord::shelf]) == shelf;
      });
      sound = sound && size > 0 && size == view_.get(shelf).size;
      on_shelves += size;
    }
    if (!sound || on_shelves != shelved_) report("the table", "has wrong shelves of terms");
    if (walk(terms_under_review(), [](Ref<TermRecord>) {}) != under_review_ ||
        view_.get(root[&Root::term_columns]) != columns_) {
      report("the table", "miscounts the columns of its terms");
    }
  }

  ClassParts parts_;
  // Both maps are keyed by Ref::word.
  std::unordered_map<std::uint32_t, Expected> terms_;
  std::unordered_map<std::uint32_t, std::uint64_t> rules_users_;
  std::size_t members_ = 0;
  std::size_t shelved_ = 0;
  std::size_t columns_ = 0;
  std::size_t under_review_ = 0;
};

}  // namespace

void audit_classes(const Snapshot& view, std::vector<std::string>& problems) {
  ClassAuditor(view, problems).run();
}

}  // namespace berth::table
