// This file has the operations that choose nodes.

#include <berth/limits.hpp>
#include <berth/roles.hpp>

#include <algorithm>

#include "operation.hpp"

namespace berth::json {
namespace {

std::string member_fields() {
  return query_fields() + " count min_count ids node " + placing_fields();
}

// This serves a Member, whose request is prepared, and a JobMember, whose request is not.
template <class AnyMember>
AnyMember decode_member(const Fields& fields, AnyMember member) {
  fields.read("ids", member.ids);
  if (!member.ids.empty()) member.count = member.ids.size();
  fields.read("count", member.count);
  fields.read("min_count", member.min_count);
  fields.read("node", member.node);
  return member;
}

// Reads `members`. `start` makes a member of a request.
template <class Start>
auto decode_members(const Fields& fields, const Start& start) {
  fields.forbid("spec", "members");
  static const std::string of_member = member_fields();
  fields.forbid(of_member, "members");
  const auto gang_app = fields.get<std::string>("app");
  return decode_each(fields.required("members"), limits::gang_members, [&](const Value& item) {
    const Fields member{item, {"app", of_member}};
    Request request = decode_request(member);
    if (request.app.empty()) request.app = gang_app;
    return decode_member(member, start(request));
  });
}

std::vector<Member> prepare_gang(Context& context, const Fields& fields) {
  if (fields.given("members") != nullptr) {
    // Each member is compiled afresh, so that an error is found here and names the member.
    return decode_members(
        fields, [&](const Request& request) { return Member{context.scheduler.prepare(request)}; });
  }
  if (const Value* spec = fields.given("spec")) {
    fields.forbid("count min_count node", "spec");
    return context.scheduler.prepare_spec(spec->text(), decode_request(fields),
                                          fields.get<std::vector<std::string>>("ids"));
  }
  return {decode_member(fields, Member{context.prepare(decode_request(fields))})};
}

Result submit(Context& context, const Fields& fields, JsonWriter& out) {
  Job job{.name = fields.text("job"), .options = decode_fields<PlaceOptions>(fields)};
  fields.read("submitted_ms", job.submitted);
  fields.read("sequence", job.sequence);
  if (fields.given("members") != nullptr) {
    job.members = decode_members(fields, [](const Request& request) { return JobMember{request}; });
  } else if (fields.given("spec") != nullptr) {
    job.members = job_members(prepare_gang(context, fields));
  } else {
    job.members = {decode_member(fields, JobMember{decode_request(fields)})};
  }
  const Asked asked = context.producer.submit(job);
  out.field_if_set("warnings", asked.warnings);
  return {asked.version};
}

Result place(Context& context, const Fields& fields, JsonWriter& out) {
  const auto gang = prepare_gang(context, fields);
  const Outcome outcome = context.scheduler.place(gang, decode_fields<PlaceOptions>(fields));
  encode_outcome(out, outcome);
  std::vector<std::string> warnings;
  for (const Member& member : gang) {
    std::ranges::copy(member.request.warnings(), std::back_inserter(warnings));
  }
  out.field_if_set("warnings", warnings);
  return {.version = outcome.version, .aborts_batch = !outcome.placed()};
}

Result move(Context& context, const Fields& fields, JsonWriter& out) {
  const Outcome outcome =
      context.scheduler.move(fields.text("id"), decode_fields<MoveOptions>(fields));
  encode_outcome(out, outcome);
  return {.version = outcome.version, .aborts_batch = !outcome.placed()};
}

Result moved(JsonWriter& out, const Moves& moves) {
  encode_moves(out, moves);
  return {moves.version};
}

Result drain(Context& context, const Fields& fields, JsonWriter& out) {
  return moved(out, context.scheduler.drain(decode_fields<DrainOptions>(fields)));
}

Result rebalance(Context& context, const Fields& fields, JsonWriter& out) {
  return moved(out, context.scheduler.rebalance(decode_fields<RebalanceOptions>(fields)));
}

void list_outstanding(const Table& table, std::string_view app, JsonWriter& out) {
  auto outstanding = table.asks(app);
  outstanding.items.resize(1);
  out.objects("outstanding", outstanding.items.front().requests,
              [](JsonWriter& item, const ResourceRequest& entry) {
                item.field("priority", entry.priority).field("id", entry.id);
                item.field("name", entry.name).field("count", entry.count);
              });
}

Result ask(Context& context, const Fields& fields, JsonWriter& out) {
  const bool quiet = fields.get<bool>("quiet");
  const auto [app, requests] = decode_fields<Ask>(fields);
  const Asked asked = context.producer.ask(app, requests);
  if (!quiet) list_outstanding(context.table, app, out);
  out.field_if_set("warnings", asked.warnings);
  // This is not the listing's version: `list` since it must find every grant that the ask leads to.
  return {asked.version};
}

Result schedule(Context& context, const Fields& fields, JsonWriter& out) {
  const auto granted = context.scheduler.schedule(decode_fields<ScheduleOptions>(fields));
  encode_scheduled(out, granted);
  const auto reasons = context.scheduler.quotas_reached();
  if (!reasons.empty()) out.objects("reasons", reasons, encode_reason);
  return {granted.version};
}

Result roles(Context& context, const Fields& fields, JsonWriter& out) {
  const Roles document(fields.text("document"), "document");
  const bool applies = !fields.get<bool>("dry_run");
  const std::string app = fields.text("app");
  const RolePlan plan =
      applies ? document.apply(context.table, app) : document.plan(context.table, app);
  encode_role_plan(out, plan, applies);
  return {plan.version};
}

}  // namespace

std::span<const Operation> placing_operations() {
  static const auto all = std::to_array<Operation>({
      {"place", place, "app members spec " + names_of<PlaceOptions>() + " " + member_fields()},
      {"submit", submit,
       "app members spec submitted_ms sequence " + names_of<PlaceOptions>() + " " +
           member_fields()},
      {"move", move, "id " + names_of<MoveOptions>()},
      {"drain", drain, names_of<DrainOptions>()},
      {"rebalance", rebalance, names_of<RebalanceOptions>()},
      {"ask", ask, names_of<Ask>() + " quiet"},
      {"schedule", schedule, names_of<ScheduleOptions>()},
      {"roles", roles, "app document dry_run"},
  });
  return all;
}

}  // namespace berth::json
