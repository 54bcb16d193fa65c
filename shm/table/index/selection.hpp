#pragma once

#include "requirement.hpp"
#include "table/layout.hpp"

namespace berth::table {

// A selection is a target expressed as keys of terms. It holds no address, so it cannot go stale.
class Selection {
 public:
  // These say whose containers are selected. If both are empty, everyone's are.
  struct Owners {
    std::string_view app{};
    std::string_view app_tag{};
  };

  Selection(std::string_view target, std::span<const Requirement> requirements, Owners owners);
  // Selects the containers that hold a guard.
  Selection(const std::string& guard_key, Owners owners);

  friend bool operator==(const Selection&, const Selection&) = default;
  [[nodiscard]] std::uint64_t hash() const;
  // Returns bits that are set in the signature of every selected class.
  [[nodiscard]] std::uint32_t signature() const { return signature_; }
  // Whenever a selected container comes or goes, a signal about one of these subjects is sent.
  [[nodiscard]] std::vector<std::uint32_t> signal_subjects() const;

 private:
  friend class ClassFinder;

  // A class passes if it has one of the terms, or one from the shelf.
  struct Test {
    std::vector<store::HashedKey> terms{};
    std::optional<store::HashedKey> shelf{};
    std::optional<Requirement> comparison{};  // A term from the shelf must pass this.
    bool negated = false;

    [[nodiscard]] bool lists_its_classes() const { return !negated && !shelf; }
    friend bool operator==(const Test&, const Test&) = default;
  };

  void finish(Owners owners);

  // A class has both of these, and passes all the tests.
  std::optional<store::HashedKey> term_;  // A tag or a guard; *any* if nothing else lists classes.
  std::optional<store::HashedKey> app_;
  std::vector<Test> tests_;
  std::uint32_t signature_ = 0;
  std::string app_tag_;
};

// Finds a selection's classes in one snapshot. It reuses its memory from one binding to the next.
class ClassFinder {
 public:
  // The selection and the snapshot outlive the binding.
  void bind(const Snapshot& view, const Selection& selection);

  // Returns the term that has exactly the selection's containers, or null if none does.
  [[nodiscard]] Ref<TermRecord> sole_term() const {
    return is_exact_ && driver_.end - driver_.first == 1 ? terms_[driver_.first]
                                                         : Ref<TermRecord>{};
  }
  // These are upper bounds on the classes that find() looks at, and on their members.
  [[nodiscard]] std::uint64_t most_classes() const { return most_classes_; }
  [[nodiscard]] std::uint64_t most_members() const { return most_members_; }

  // The result is valid until the next call.
  std::span<const Ref<ClassRecord>> find();
  bool matches(Ref<ClassRecord> candidate);
  // Returns how many containers are selected.
  std::uint64_t count();
  // Returns true only if no selected container has come or gone since `commit`. False is no proof.
  [[nodiscard]] bool is_unchanged_since(store::Watermark commit) const;

 private:
  // A bound test has those of a Selection::Test's terms that exist in the table.
  struct Bound {
    std::size_t first = 0;  // an index into terms_
    std::size_t end = 0;
    Ref<Shelf<TermRecord>> shelf{};
    const Requirement* comparison = nullptr;
    bool negated = false;
    bool lacks_terms = false;
  };

  Bound& add_test(std::span<const store::HashedKey> terms);
  void choose_driver();
  void add_candidates(Ref<TermRecord> term);
  bool passes(const Bound& bound);
  bool is_from_shelf(const Bound& bound, Ref<TermRecord> term);
  bool has_app_tag(Ref<AppRecord> app);
  std::string_view copy_of(store::Stored text);

  const Snapshot* view_ = nullptr;
  const Selection* selection_ = nullptr;
  std::vector<Ref<TermRecord>> terms_;
  std::vector<Bound> tests_;  // Tests that every class passes are left out.
  Bound driver_;              // This test's terms list every match.
  bool is_exact_ = false;     // The driver's terms list nothing but matches.
  std::uint64_t most_classes_ = 0;
  std::uint64_t most_members_ = 0;

  std::vector<Ref<ClassRecord>> found_;
  std::vector<TermLink> links_;  // The links of the class that is being tested.
  std::string text_;
};

}  // namespace berth::table
