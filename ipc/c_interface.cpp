// This file implements <berth/berth.h>. No exception and no NULL argument crosses its boundary.

#include <berth/berth.h>
#include <berth/berth.hpp>

#include <cstring>

#include "json/decode.hpp"
#include "names.hpp"

struct berth_error {
  berth::Error error;
};

struct berth_table {
  berth::Table table;
};

struct berth_feed {
  berth::Feed feed;
};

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

namespace {

using berth::Error;
using berth::ErrorCode;
using berth::refuse;

static_assert(BERTH_INVALID_ARGUMENT == static_cast<int>(ErrorCode::invalid_argument) &&
              BERTH_SYSTEM == static_cast<int>(ErrorCode::system));

// This is returned when there is no memory even for an error. It is never freed.
berth_error out_of_memory{Error(ErrorCode::system, "out of memory")};

template <class Type>
Type* required(Type* argument) {
  if (argument == nullptr) refuse("a required argument is NULL");
  return argument;
}

// Every required argument is checked before anything is done.
template <class Work>
berth_error* guarded(std::initializer_list<const void*> needed, const Work& work) noexcept {
  try {
    try {
      for (const void* argument : needed) required(argument);
      work();
      return nullptr;
    } catch (const Error& error) {
      return new berth_error{error};
    } catch (const std::exception& error) {
      return new berth_error{Error(ErrorCode::system, error.what())};
    }
  } catch (...) {
    return &out_of_memory;
  }
}

template <class Struct>
void require_size(const Struct& given) {
  if (given.size != sizeof given)
    refuse("a struct's `size` is not its sizeof, or is that of a later release");
}

// A NULL pointer stands for a struct of zeros.
template <class Struct>
Struct or_defaults(const Struct* given) {
  if (given == nullptr) return {};
  Struct whole{};
  // In release 0.2 the options of a placement ended before `job`.
  const bool is_earlier = std::is_same_v<Struct, berth_place_options> &&
                          given->size == offsetof(berth_place_options, job);
  if (!is_earlier) require_size(*given);
  std::memcpy(&whole, given, std::min(given->size, sizeof whole));
  return whole;
}

berth::OpenOptions open_options(const berth_table_options* options) {
  const auto given = or_defaults(options);
  berth::OpenOptions chosen{.read_only = given.read_only};
  if (given.lock_timeout_ms != 0)
    chosen.lock_timeout = std::chrono::milliseconds(given.lock_timeout_ms);
  return chosen;
}

berth::CreateOptions create_options(const berth_table_options* options) {
  const auto given = or_defaults(options);
  berth::CreateOptions chosen;
  if (given.mode != 0) chosen.mode = given.mode;
  if (given.group != nullptr) chosen.group = given.group;
  if (given.max_bytes != 0) chosen.max_bytes = given.max_bytes;
  if (given.journal_bytes != 0) chosen.journal_bytes = given.journal_bytes;
  if (given.change_log_bytes != 0) chosen.change_log_bytes = given.change_log_bytes;
  return chosen;
}

template <class... Arguments>
void call_back(bool (*callback)(Arguments...), std::type_identity_t<Arguments>... arguments) {
  if (callback == nullptr) refuse("the callback is NULL");
  if (!callback(arguments...)) refuse("the callback said to stop");
}

const char* const* point_at_names(berth_client& client) {
  client.pointers.clear();
  for (const auto& name : client.names) client.pointers.push_back(name.c_str());
  return client.pointers.data();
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
  return {count > 0 ? required(items) : items, count};
}

std::vector<std::string> texts_of(const char* const* texts, std::size_t count) {
  const auto copy = [](const char* text) { return std::string(required(text)); };
  return berth::transformed(array_of(texts, count), copy);
}

berth::Member member_of(const berth_member& given) {
  require_size(given);
  return {.request = required(given.request)->request,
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

// ---- Errors, tables and feeds

const char* berth_library_version() {
  return BERTH_VERSION;
}

int berth_error_code(const berth_error* error) {
  return error == nullptr ? 0 : static_cast<int>(error->error.code());
}

const char* berth_error_message(const berth_error* error) {
  return error == nullptr ? "" : error->error.what();
}

void berth_error_free(berth_error* error) {
  if (error != &out_of_memory) delete error;
}

berth_error* berth_table_create(const char* name, berth_table** table) {
  return berth_table_create_with(name, nullptr, table);
}

berth_error* berth_table_create_with(const char* name, const berth_table_options* options,
                                     berth_table** table) {
  return guarded({name, table}, [&] {
    *table = new berth_table{berth::Table::create(name, create_options(options))};
  });
}

berth_error* berth_table_open(const char* name, bool read_only, berth_table** table) {
  berth_table_options options{};
  options.size = sizeof options;
  options.read_only = read_only;
  return berth_table_open_with(name, &options, table);
}

berth_error* berth_table_open_with(const char* name, const berth_table_options* options,
                                   berth_table** table) {
  return guarded({name, table}, [&] {
    *table = new berth_table{berth::Table::open(name, open_options(options))};
  });
}

berth_error* berth_table_repair(const char* name, const berth_table_options* options,
                                size_t* problems) {
  return guarded({name, problems}, [&] {
    *problems = berth::Table::repair(name, open_options(options)).problems.size();
  });
}

berth_error* berth_table_upgrade(const char* name, const berth_table_options* options,
                                 uint32_t* old_format) {
  return guarded({name, old_format},
                 [&] { *old_format = berth::Table::upgrade(name, open_options(options)); });
}

berth_error* berth_table_destroy(const char* name) {
  return guarded({name}, [&] { berth::Table::destroy(name); });
}

void berth_table_free(berth_table* table) {
  delete table;
}

berth_error* berth_table_wait(berth_table* table, uint64_t* version, int64_t timeout_ms) {
  return guarded({table, version}, [&] {
    *version = table->table.wait(*version, std::chrono::milliseconds(timeout_ms));
  });
}

berth_error* berth_table_version(berth_table* table, uint64_t* version) {
  return guarded({table, version}, [&] { *version = table->table.version(); });
}

berth_error* berth_table_batch(berth_table* table, berth_work work, void* context,
                               uint64_t* version) {
  return guarded({table, version},
                 [&] { *version = table->table.batch([&] { call_back(work, context); }); });
}

berth_error* berth_table_dump(berth_table* table, berth_receiver receive, void* context,
                              uint64_t* version) {
  return guarded({table, version}, [&] {
    *version = table->table.dump([&](std::string_view operation) {
      call_back(receive, context, std::string(operation).c_str());
    });
  });
}

berth_error* berth_feed_new(berth_table* table, uint64_t after, berth_feed** feed) {
  return guarded({table, feed}, [&] { *feed = new berth_feed{berth::Feed(table->table, after)}; });
}

void berth_feed_free(berth_feed* feed) {
  delete feed;
}

berth_error* berth_feed_next(berth_feed* feed, int64_t timeout_ms, berth_receiver receive,
                             void* context, uint64_t* version) {
  return guarded({feed, version}, [&] {
    // The feed moves on only once the callback has taken every operation.
    berth::Feed ahead = feed->feed;
    if (const auto update = ahead.next(std::chrono::milliseconds(timeout_ms))) {
      for (const std::string& operation : update->operations)
        call_back(receive, context, operation.c_str());
    }
    feed->feed = std::move(ahead);
    *version = feed->feed.version();
  });
}

// ---- Clients: queries, views and placements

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
    if (answer.error) throw Error(*answer.error);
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
    if (request_count > 0) required(counts);
    std::vector<berth::PreparedRequest> prepared;
    for (const berth_request* each : array_of(requests, request_count))
      prepared.push_back(required(each)->request);
    client->answers.resize(request_count);
    client->scheduler.query(prepared, client->answers);
    std::ranges::transform(client->answers, counts, &berth::NodeSet::size);
  });
}

berth_error* berth_query_nodes(berth_client* client, size_t limit, const char* const** names,
                               size_t* count) {
  return guarded({client, names, count}, [&] {
    client->names = client->nodes.names(limit);
    *names = point_at_names(*client);
    *count = client->pointers.size();
  });
}

berth_error* berth_top(berth_client* client, const berth_request* request, size_t most,
                       const char* const** names, const float** scores, size_t* count) {
  return guarded({client, request, names, scores, count}, [&] {
    berth::TopNodes top = client->scheduler.top(request->request, most);
    client->names = std::move(top.nodes);
    client->scores = std::move(top.scores);
    *names = point_at_names(*client);
    *scores = client->scores.data();
    *count = client->scores.size();
  });
}

berth_error* berth_view(berth_client* client, const berth_request* request,
                        const berth_count* counts, size_t count_count,
                        const berth_columns** columns) {
  return guarded({client, request, columns}, [&] {
    std::vector<berth::Count> wanted;
    for (const berth_count& count : array_of(counts, count_count))
      wanted.push_back({.scope = required(count.scope), .tag = required(count.tag)});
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
    const auto gang = berth::transformed(array_of(members, member_count), member_of);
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
