// This file has the C interface's clients: queries, views and placements.

#include <berth/berth.hpp>

#include <algorithm>
#include <span>

#include "boundary.hpp"
#include "json/decode.hpp"

struct berth_request {
  berth::PreparedRequest request;
};

struct berth_client {
  berth_client(const berth::Table& table, const berth::SchedulerOptions& options)
      : producer(table), scheduler(table, options), operations(table, options) {}

  berth::Producer producer;
  berth::Scheduler scheduler;
  berth::Operations operations;
  berth::json::Reader reader;
  berth::NodeSet nodes;
  std::vector<berth::NodeSet> answers;  // These are kept to reuse their memory.

  // The caller has been given pointers into these members.
  std::string text;
  std::vector<std::string> names;
  std::vector<berth::Allocation> placed;
  std::vector<const char*> pointers;
  berth_placement placement{};
  std::vector<float> scores;
  berth::Columns columns;
  std::vector<const double*> amount_columns;
  std::vector<const int64_t*> count_columns;
  berth_columns view{};
};

using berth::c::guarded;
using berth::c::or_defaults;
using berth::c::require;
using berth::c::require_size;

namespace {

void point_at_names(berth_client& client) {
  client.pointers.clear();
  for (const auto& name : client.names) client.pointers.push_back(name.c_str());
}

void point_at_columns(berth_client& client, std::size_t counts) {
  const berth::Columns& columns = client.columns;
  client.names = columns.resources();
  point_at_names(client);
  for (std::size_t row = 0; row < columns.size(); ++row) {
    client.pointers.push_back(columns.node(row).c_str());
  }
  client.amount_columns.clear();
  for (const auto column : {&berth::Columns::free, &berth::Columns::capacity}) {
    for (const auto& name : client.names)
      client.amount_columns.push_back((columns.*column)(name).data());
  }
  client.count_columns.resize(counts);
  for (std::size_t i = 0; i < counts; ++i) client.count_columns[i] = columns.counts(i).data();
  client.view = {.version = columns.version(),
                 .rows = columns.size(),
                 .nodes = client.pointers.data() + client.names.size(),
                 .resource_count = client.names.size(),
                 .resources = client.pointers.data(),
                 .free = client.amount_columns.data(),
                 .capacity = client.amount_columns.data() + client.names.size(),
                 .counts = client.count_columns.data()};
}

// An array may be NULL only if it is empty.
template <class Item>
std::span<const Item> array_of(const Item* items, std::size_t count) {
  if (count > 0) require(items);
  return {items, count};
}

std::vector<std::string> texts_of(const char* const* texts, std::size_t count) {
  std::vector<std::string> copies;
  for (const char* text : array_of(texts, count)) {
    require(text);
    copies.emplace_back(text);
  }
  return copies;
}

berth::Member member_of(const berth_member& given) {
  require_size(given);
  require(given.request);
  return {.request = given.request->request,
          .count = given.count,
          .ids = texts_of(given.ids, given.ids == nullptr ? 0 : given.count),
          .node = given.node == nullptr ? "" : given.node,
          .min_count = given.min_count == nullptr ? std::nullopt : std::optional(*given.min_count)};
}

berth::PlaceOptions options_of(const berth_place_options& given) {
  berth::PlaceOptions options{.dry_run = given.dry_run,
                              .evict = texts_of(given.evict, given.evict_count),
                              .within = given.within == nullptr ? "" : given.within,
                              .compact = texts_of(given.compact, given.compact_count),
                              .preempt = given.preempt,
                              .may_evict = texts_of(given.may_evict, given.may_evict_count),
                              .evict_on_node_only = given.evict_on_node_only};
  if (given.kubernetes_victim_order) options.victim_order = berth::VictimOrder::kubernetes;
  if (given.job != nullptr) options.job = given.job;
  if (given.limit_ms != 0) options.limit = std::chrono::milliseconds(given.limit_ms);
  if (given.lease_ms != 0) options.lease = std::chrono::milliseconds(given.lease_ms);
  return options;
}

void point_at_placement(berth_client& client, berth::Outcome outcome) {
  client.text = outcome.explanation();
  client.placed = std::move(outcome.allocations);
  client.names = std::move(outcome.evicted);
  client.pointers.clear();
  for (const auto& each : client.placed) client.pointers.push_back(each.id.c_str());
  for (const auto& each : client.placed) client.pointers.push_back(each.node.c_str());
  for (const auto& id : client.names) client.pointers.push_back(id.c_str());
  client.placement = {.placed = outcome.placed(),
                      .gave_up = outcome.failure && outcome.failure->why == berth::Refusal::gave_up,
                      .version = outcome.version,
                      .ids = client.pointers.data(),
                      .nodes = client.pointers.data() + client.placed.size(),
                      .explanation = client.text.c_str(),
                      .count = client.placed.size(),
                      .evicted = client.pointers.data() + (2 * client.placed.size()),
                      .evicted_count = client.names.size()};
}

}  // namespace

berth_error* berth_client_new(berth_table* table, berth_client** client) {
  return berth_client_new_with(table, nullptr, client);
}

berth_error* berth_client_new_with(berth_table* table, const berth_client_options* options,
                                   berth_client** client) {
  return guarded({table, client}, [&] {
    const auto given = or_defaults(options);
    berth::SchedulerOptions chosen{.threads = std::max(given.threads, 1U)};
    if (given.seed != nullptr) chosen.seed = *given.seed;
    if (given.backtrack_budget != 0) chosen.backtrack_budget = given.backtrack_budget;
    *client = new berth_client(table->table, chosen);
  });
}

void berth_client_free(berth_client* client) {
  delete client;
}

berth_error* berth_apply(berth_client* client, const char* operation, const char** reply) {
  return guarded({client, operation, reply}, [&] {
    *reply = "";
    berth::Reply answer = client->operations.apply(operation);
    client->text = std::move(answer.line);
    *reply = client->text.c_str();
    if (answer.error) throw berth::Error(*answer.error);
  });
}

berth_error* berth_prepare(berth_client* client, const char* json, berth_request** request) {
  return guarded({client, json, request}, [&] {
    *request = new berth_request{client->scheduler.prepare(
        berth::json::decode_object<berth::Request>(client->reader.read(json)))};
  });
}

void berth_request_free(berth_request* request) {
  delete request;
}

berth_error* berth_query(berth_client* client, const berth_request* request, size_t* count) {
  return guarded({client, request, count}, [&] {
    client->scheduler.query(request->request, client->nodes);
    *count = client->nodes.size();
  });
}

berth_error* berth_query_many(berth_client* client, const berth_request* const* requests,
                              size_t request_count, size_t* counts) {
  return guarded({client}, [&] {
    if (request_count > 0) require(counts);
    std::vector<berth::PreparedRequest> prepared;
    for (const berth_request* each : array_of(requests, request_count)) {
      require(each);
      prepared.push_back(each->request);
    }
    client->answers.resize(request_count);
    client->scheduler.query(prepared, client->answers);
    std::ranges::transform(client->answers, counts, &berth::NodeSet::size);
  });
}

berth_error* berth_query_nodes(berth_client* client, size_t limit, const char* const** names,
                               size_t* count) {
  return guarded({client, names, count}, [&] {
    client->names = client->nodes.names(limit);
    point_at_names(*client);
    *names = client->pointers.data();
    *count = client->pointers.size();
  });
}

berth_error* berth_top(berth_client* client, const berth_request* request, size_t most,
                       const char* const** names, const float** scores, size_t* count) {
  return guarded({client, request, names, scores, count}, [&] {
    berth::TopNodes top = client->scheduler.top(request->request, most);
    client->names = std::move(top.nodes);
    client->scores = std::move(top.scores);
    point_at_names(*client);
    *names = client->pointers.data();
    *scores = client->scores.data();
    *count = client->scores.size();
  });
}

berth_error* berth_view(berth_client* client, const berth_request* request,
                        const berth_count* counts, size_t count_count,
                        const berth_columns** columns) {
  return guarded({client, request, columns}, [&] {
    std::vector<berth::Count> wanted;
    for (const berth_count& count : array_of(counts, count_count)) {
      require(count.scope);
      require(count.tag);
      wanted.push_back({.scope = count.scope, .tag = count.tag});
    }
    client->scheduler.view_columns(request->request, wanted, client->columns);
    point_at_columns(*client, count_count);
    *columns = &client->view;
  });
}

berth_error* berth_place(berth_client* client, const berth_request* request, size_t count,
                         const char* const* ids, const char* node, int64_t lease_ms,
                         const berth_placement** placement) {
  const berth_member member{sizeof member, request, count, nullptr, ids, node};
  berth_place_options options{};
  options.size = sizeof options;
  options.lease_ms = lease_ms;
  return berth_place_gang(client, &member, 1, &options, placement);
}

berth_error* berth_place_gang(berth_client* client, const berth_member* members,
                              size_t member_count, const berth_place_options* options,
                              const berth_placement** placement) {
  return guarded({client, placement}, [&] {
    std::vector<berth::Member> gang;
    for (const berth_member& each : array_of(members, member_count))
      gang.push_back(member_of(each));
    const auto chosen = options_of(or_defaults(options));
    point_at_placement(*client, client->scheduler.place(gang, chosen));
    *placement = &client->placement;
  });
}

berth_error* berth_confirm(berth_client* client, const char* id) {
  return guarded({client, id}, [&] { client->producer.confirm(id); });
}

berth_error* berth_release(berth_client* client, const char* id) {
  return guarded({client, id}, [&] { client->producer.release(id); });
}
