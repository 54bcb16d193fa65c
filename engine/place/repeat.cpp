#include "placer.hpp"

#include "table/records/allocations.hpp"

namespace berth::engine {
namespace {

// A namesake is an allocation that has one of the placement's ids.
struct Namesake {
  const Member* member;
  store::Ref<table::AllocationRecord> record;
  Allocation allocation;
  bool is_to_be_evicted;
};

// A repeat may leave out a field if the first answer is then still a right one.
bool is_as_asked(const Namesake& namesake) {
  Allocation asked;
  namesake.member->query->describe_in(asked);
  bool is_same = namesake.member->node.empty() || namesake.member->node == namesake.allocation.node;
  const auto compare = [&]<class Value>(const Field& field, const Value& now, const Value& before) {
    is_same =
        is_same && (now == before || (now == Value{} && !field.is_shown && !field.admits_nodes));
  };
  for_each_field<part::facts | part::rules>(compare, asked, namesake.allocation);
  return is_same;
}

// A move evicts the id that it places, so the id is there both before and after. Afterwards it has
// the mark of a move, and exactly what was asked for.
bool is_result_of_move(const Snapshot& view, const Namesake& namesake) {
  return namesake.allocation.replaced_itself && is_as_asked(namesake) &&
         description_of(view, class_of(view, namesake.record)) ==
             namesake.member->query->description();
}

// If the allocation's node has since been cordoned, say, the same move is meant again.
bool could_stay(Evaluator& evaluator, const Snapshot& view, const Namesake& namesake) {
  store::Draft draft;
  Trial without(draft, view);
  const auto record = table::allocation_index().find(without, namesake.allocation.id);
  if (!record) return false;
  without.take_off(record);
  namesake.member->query->refresh(without);
  return evaluator.holds(without, namesake.member->query->plan(),
                         slot_of(without, without.get(record).node));
}

std::vector<Namesake> find_namesakes(const Snapshot& view, std::span<const Member> members,
                                     std::span<const std::string> evict) {
  std::vector<Namesake> found;
  const std::unordered_set<std::string_view> to_evict(evict.begin(), evict.end());
  for (const Member& member : members) {
    for (const auto& id : member.ids) {
      const auto record = table::allocation_index().find(view, id);
      if (!record) continue;
      found.push_back({&member, record, read_allocation(view, record), to_evict.contains(id)});
    }
  }
  return found;
}

// Returns whether the namesakes, in order, are the first containers of each member, and enough.
bool are_whole_gang(std::span<const Namesake> namesakes, std::span<const Member> members) {
  auto next = namesakes.begin();
  for (const Member& member : members) {
    std::size_t found = 0;
    for (; next != namesakes.end() && next->member == &member; ++next) {
      if (next->allocation.id != member.ids[found++]) return false;
    }
    if (found < member.least() || (member.count > 0 && member.ids.empty())) return false;
  }
  return true;
}

// Returns whether an earlier call has already moved the namesakes that this call is to move.
bool have_moved(Evaluator& evaluator, const Snapshot& view, std::span<const Namesake> namesakes) {
  const bool moves_alone = std::ranges::all_of(namesakes, &Namesake::is_to_be_evicted);
  return std::ranges::all_of(namesakes, [&](const Namesake& each) {
    return !each.is_to_be_evicted ||
           (is_result_of_move(view, each) && (!moves_alone || could_stay(evaluator, view, each)));
  });
}

Outcome answer_from(const Snapshot& view, std::span<const Namesake> namesakes,
                    std::span<const std::string> evict) {
  Outcome outcome{.allocations = transformed(namesakes, &Namesake::allocation)};
  std::unordered_set<std::string_view> placed;
  for (const Allocation& each : outcome.allocations) placed.insert(each.id);
  std::unordered_set<std::string_view> listed;
  for (const auto& id : evict) {
    const bool went = placed.contains(id) || !table::allocation_index().find(view, id);
    if (went && listed.insert(id).second) outcome.evicted.push_back(id);
  }
  for (const Allocation& each : outcome.allocations) {
    outcome.evicted.insert(outcome.evicted.end(), each.evicted.begin(), each.evicted.end());
  }
  return outcome;
}

}  // namespace

std::optional<Outcome> first_answer(Evaluator& evaluator, const Snapshot& view,
                                    std::span<const Member> members, const PlaceOptions& options) {
  std::vector<Namesake> made = find_namesakes(view, members, options.evict);
  if (made.empty()) return std::nullopt;
  for (const Member& member : members) member.query->refresh(view);
  if (!are_whole_gang(made, members) || !have_moved(evaluator, view, made))
    std::erase_if(made, std::mem_fn(&Namesake::is_to_be_evicted));
  if (made.empty()) return std::nullopt;
  const std::string within = options.within.empty() ? "" : scope_name(view, options.within);
  const auto differs = [&](const Namesake& each) {
    return !is_as_asked(each) || (!within.empty() && each.allocation.within != within) ||
           (options.job && each.allocation.job != *options.job) ||
           (options.limit && each.allocation.limit != options.limit);
  };
  if (const auto other = std::ranges::find_if(made, differs); other != made.end()) {
    throw Error(ErrorCode::conflict, "allocation " + quote(other->allocation.id) +
                                         " exists and is different, or is on another node");
  }
  if (are_whole_gang(made, members)) return answer_from(view, made, options.evict);
  throw Error(ErrorCode::conflict, "allocation " + quote(made[0].allocation.id) +
                                       " exists but not the rest of its gang: a retry needs an id "
                                       "for every container, and none of them released");
}

}  // namespace berth::engine
