#pragma once

// From a target to the classes that it names.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "requirement.hpp"
#include "table/layout.hpp"

namespace berth::table {

// A target, as keys of terms. It holds no address in the table, so it cannot go stale.
class Selection {
 public:
  // Whose containers. With neither, everyone's.
  struct Owners {
    std::string_view app{};
    std::string_view app_tag{};
  };

  Selection(std::string_view target, std::span<const Requirement> requirements, Owners owners);
  // The holders of a guard.
  Selection(const std::string& guard_key, Owners owners);

  friend bool operator==(const Selection&, const Selection&) = default;
  [[nodiscard]] std::uint64_t hash() const;
  // Bits that the signature of each of its classes has.
  [[nodiscard]] std::uint32_t signature() const { return signature_; }
  // Whenever one of its containers comes or goes, a signal about one of these is sent.
  [[nodiscard]] std::vector<std::uint32_t> signal_subjects() const;

 private:
  friend class ClassFinder;

  // A class passes if it has one of the terms, or one from the shelf.
  struct Test {
    std::vector<store::HashedKey> terms{};
    std::optional<store::HashedKey> shelf{};
    std::optional<Requirement> comparison{};  // which a term from the shelf must pass
    bool negated = false;

    [[nodiscard]] bool lists_its_classes() const { return !negated && !shelf; }
    friend bool operator==(const Test&, const Test&) = default;
  };

  void add(const Requirement& requirement);
  void finish(Owners owners);

  // A class has both of these, and passes all the tests.
  std::optional<store::HashedKey> term_;  // a tag or a guard; or any, if nothing else lists classes
  std::optional<store::HashedKey> app_;
  std::vector<Test> tests_;
  std::uint32_t signature_ = 0;
  std::string app_tag_;
};

// A selection, bound to one snapshot. It keeps its memory from one binding to the next.
class ClassFinder {
 public:
  // The selection and the snapshot outlive the binding.
  void bind(const Snapshot& view, const Selection& selection);

  // The term that has exactly the selection's containers, if one does.
  [[nodiscard]] Ref<TermRecord> sole_term() const {
    return is_exact_ && driver_.end - driver_.first == 1 ? terms_[driver_.first]
                                                         : Ref<TermRecord>{};
  }
  // Upper bounds on the classes that find() looks at, and on their members.
  [[nodiscard]] std::uint64_t most_classes() const { return most_classes_; }
  [[nodiscard]] std::uint64_t most_members() const { return most_members_; }

  // Valid until the next call.
  std::span<const Ref<ClassRecord>> find();
  bool matches(Ref<ClassRecord> candidate);
  // Returns how many containers it has.
  std::uint64_t count();
  // Whether none of its containers has come or gone since that commit. False proves nothing.
  [[nodiscard]] bool is_unchanged_since(store::Watermark commit) const;

 private:
  // A test, with what the table has of its terms.
  struct Bound {
    std::size_t first = 0;  // in terms_
    std::size_t end = 0;
    Ref<TermShelf> shelf{};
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
  std::vector<Bound> tests_;  // but for those that every class passes
  Bound driver_;              // its terms list every match
  bool is_exact_ = false;     // and nothing else
  std::uint64_t most_classes_ = 0;
  std::uint64_t most_members_ = 0;

  std::vector<Ref<ClassRecord>> found_;
  std::vector<TermLink> links_;  // of the class that is being tested
  std::string text_;
};

}  // namespace berth::table
