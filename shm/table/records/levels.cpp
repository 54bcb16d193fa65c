#include "levels.hpp"

#include <algorithm>
#include <string>
#include <vector>

#include "allocations.hpp"
#include "asks.hpp"
#include "jobs.hpp"
#include "names.hpp"
#include "policies.hpp"
#include "table/codec.hpp"

namespace berth::table {
namespace {

// Every text of the value is searched, so that a new field cannot be forgotten. A tag or a label
// that is spelled like the scope only keeps it longer.
template <class Value>
bool has_word(const Value& value, std::string_view word) {
  bool found = false;
  if constexpr (std::is_convertible_v<Value, std::string_view>) {
    for (std::string_view rest = value; !found && rest.size() >= word.size();) {
      const std::string_view next(rest.begin(), std::ranges::find_if_not(rest, is_word_character));
      found = next == word;
      rest.remove_prefix(std::min(next.size() + 1, rest.size()));
    }
  } else if constexpr (Described<Value>) {
    for_each_field([&](const Field&, const auto& each) { found = found || has_word(each, word); },
                   value);
  } else if constexpr (Collection<Value>) {
    found = std::ranges::any_of(value, [&](const auto& each) { return has_word(each, word); });
  }
  return found;
}

}  // namespace

bool is_scope_named(const Snapshot& view, std::string_view scope) {
  const auto in_rules = [&](Ref<RulesRecord> record) {
    const std::string bytes = key_of(view, record);
    if (bytes.find(scope) == std::string::npos) return false;
    std::vector<std::string> guard_keys;
    Allocation rules;
    Decoder(bytes).take(guard_keys, only<part::rules>(rules));
    return has_word(rules, scope);
  };
  const auto in_job = [&](Ref<JobRecord> job) {
    return is_submitted(view, job) && has_word(read_job(view, job), scope);
  };
  const auto is_within = [&](Ref<AllocationRecord> container) {
    return read_payload(view, container).within == scope;
  };
  return std::ranges::any_of(rules_index().all(view), in_rules) ||
         has_word(all_constraints(view), scope) ||
         has_word(all_asks(view, {}, Times::left_out), scope) ||
         std::ranges::any_of(job_index().all(view), in_job) ||
         std::ranges::any_of(allocation_index().all(view), is_within);
}

}  // namespace berth::table
