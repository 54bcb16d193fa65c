#pragma once

// A class is a description that is stored once, with the slots of the containers that have it. It
// refers to its terms and its resources, so a member joins or leaves without a key being built.
//
//   key:      the reference to its rules | its facts | zeros, up to a whole word
//   payload:  TermLink[terms] | ResourceLink[resources]
//
// Its terms are, in order: any, its application, then its tags, labels and guards.

#include "store/key_list.hpp"
#include "table/layout.hpp"
#include "table/records/description.hpp"

namespace berth::table {

std::uint32_t class_hash(Description description);

// Returns null if no container has that description.
Ref<ClassRecord> find_class(const Snapshot& view, Description description);

// Finds the class or makes it. The caller gives a new one a member in the same transaction.
Ref<ClassRecord> open_class(Transaction& transaction, Description description, std::uint32_t hash);
inline Ref<ClassRecord> open_class(Transaction& transaction, Description description) {
  return open_class(transaction, description, class_hash(description));
}

// Prefetches all that a member's joining or leaving will touch, so that the cache misses overlap.
void prefetch_footprint(const Snapshot& view, Ref<ClassRecord> of, const Location& location);

// Counts the container on its node: in the class, its terms and their columns, and its resources.
// If it needs devices that `devices` does not name, they are chosen here.
void join_class(Transaction& transaction, Ref<AllocationRecord> container, Ref<ClassRecord> joined,
                const DeviceIndexes& devices = {});
// Undoes join_class, and erases the class with its last member. This allocates no memory.
void leave_class(Transaction& transaction, Ref<AllocationRecord> container);

// Makes a container on a draft. It has no id, and is in no class until it joins one.
Ref<AllocationRecord> make_trial_container(Transaction& draft, Ref<NodeRecord> node);

inline Ref<ClassRecord> class_of(const Snapshot& view, Ref<AllocationRecord> container) {
  return view.get(container[&AllocationRecord::membership]).of;
}

inline At<Location> location_of(const Snapshot& view, Ref<AllocationRecord> container) {
  return view.get(container[&AllocationRecord::node])[&NodeRecord::location];
}

inline Ref<RulesRecord> rules_of(const Snapshot& view, Ref<ClassRecord> of) {
  return view.get(At<Ref<RulesRecord>>{stored_key(view, of).offset});
}

inline std::uint32_t size_of(const Snapshot& view, Ref<ClassRecord> of) {
  return view.get(of[&ClassRecord::members][&Bag<Member>::end]).size;
}

template <class Visit>
void for_each_member(const Snapshot& view, Ref<ClassRecord> of, const Visit& visit) {
  store::bag::for_each(view, view.get(of[&ClassRecord::members]), visit);
}

// These are the addresses of the two arrays in a class's payload.
struct ClassLinks {
  ClassLinks(Ref<ClassRecord> of, const ClassRecord& record)
      : terms{of.offset() + sizeof record + record.entry.key_bytes},
        resources{(terms + record.terms).offset} {}

  At<TermLink> terms;
  At<ResourceLink> resources;
};

template <class Visit>
void for_each_term(const Snapshot& view, Ref<ClassRecord> of, const Visit& visit) {
  const ClassRecord record = view.get(of);
  const ClassLinks links(of, record);
  for (std::size_t i = 0; i < record.terms; ++i) visit(view.get(links.terms + i));
}

template <class Visit>
void for_each_resource(const Snapshot& view, Ref<ClassRecord> of, const Visit& visit) {
  const ClassRecord record = view.get(of);
  const ClassLinks links(of, record);
  for (std::size_t i = 0; i < record.resources; ++i) visit(view.get(links.resources + i));
}

// Returns the class's link to the term, which the class must have.
At<TermLink> link_to(const Snapshot& view, Ref<ClassRecord> of, Ref<TermRecord> term);

// Decodes the application, terms and resources that a class links to, reusing its own memory.
class ClassParts {
 public:
  // The members point into the description, which must outlive their use.
  void read(Description description);

  std::string_view app;
  std::span<const store::Key> terms;
  std::vector<std::pair<std::string_view, std::int64_t>> resources;

 private:
  store::KeyList terms_;
};

struct ClassKey {
  explicit ClassKey(std::string_view key);

  Ref<RulesRecord> rules;
  std::string_view facts;  // This includes the padding.
};

std::int32_t precedence_of(const Snapshot& view, Ref<ClassRecord> of);
bool has_facts(const Snapshot& view, Ref<ClassRecord> of, std::string_view facts);
OwnedDescription description_of(const Snapshot& view, Ref<ClassRecord> of);
// Fills in the fields that the class has. Returns the keys of its guards.
std::vector<std::string> read_class(const Snapshot& view, Ref<ClassRecord> of,
                                    Allocation& allocation);

}  // namespace berth::table
