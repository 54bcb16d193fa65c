// <berth/berth.h>, on the C++ interface.

#include <berth/berth.h>
#include <berth/berth.hpp>

#include <span>

#include "wire/decode.hpp"

struct berth_error {
  berth::Error error;
};

struct berth_table {
  berth::Table table;
};

struct berth_request {
  berth::PreparedRequest request;
};

struct berth_client {
  explicit berth_client(const berth::Table& table)
      : producer(table), scheduler(table, {.threads = 1}), operations(table, {.threads = 1}) {}

  berth::Producer producer;
  berth::Scheduler scheduler;
  berth::Operations operations;
  berth::wire::Reader reader;
  berth::NodeSet nodes;

  // What the caller has been given pointers into.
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

static_assert(BERTH_INVALID_ARGUMENT == static_cast<int>(ErrorCode::invalid_argument) &&
              BERTH_SYSTEM == static_cast<int>(ErrorCode::system));

// For when there is no memory even for an error. It is never freed.
berth_error out_of_memory{Error(ErrorCode::system, "out of memory")};

template <class Work>
berth_error* guarded(const Work& work) noexcept {
  try {
    try {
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

// Every argument is checked before anything is done.
template <class... Pointers>
void require(const Pointers*... pointers) {
  if ((!pointers || ...)) {
    throw Error(ErrorCode::invalid_argument, "a required argument is NULL");
  }
}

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

// Every release so far has had the same fields in it.
template <class Struct>
void require_size(const Struct& given) {
  if (given.size != sizeof given) {
    throw Error(ErrorCode::invalid_argument,
                "a struct's `size` is not its sizeof, or is that of a later release");
  }
}

std::vector<std::string> texts_of(const char* const* texts, std::size_t count) {
  if (count > 0) require(texts);
  std::vector<std::string> copies;
  for (const char* text : std::span(texts, count)) {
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
  require_size(given);
  berth::PlaceOptions options{.dry_run = given.dry_run,
                              .evict = texts_of(given.evict, given.evict_count),
                              .within = given.within == nullptr ? "" : given.within,
                              .compact = texts_of(given.compact, given.compact_count),
                              .preempt = given.preempt,
                              .may_evict = texts_of(given.may_evict, given.may_evict_count)};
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
  return guarded([&] {
    require(name, table);
    *table = new berth_table{berth::Table::create(name)};
  });
}

berth_error* berth_table_open(const char* name, bool read_only, berth_table** table) {
  return guarded([&] {
    require(name, table);
    *table = new berth_table{berth::Table::open(name, {.read_only = read_only})};
  });
}

berth_error* berth_table_destroy(const char* name) {
  return guarded([&] {
    require(name);
    berth::Table::destroy(name);
  });
}

void berth_table_free(berth_table* table) {
  delete table;
}

berth_error* berth_table_wait(berth_table* table, uint64_t* version, int64_t timeout_ms) {
  return guarded([&] {
    require(table, version);
    *version = table->table.wait(*version, std::chrono::milliseconds(timeout_ms));
  });
}

berth_error* berth_client_new(berth_table* table, berth_client** client) {
  return guarded([&] {
    require(table, client);
    *client = new berth_client(table->table);
  });
}

void berth_client_free(berth_client* client) {
  delete client;
}

berth_error* berth_apply(berth_client* client, const char* operation, const char** reply) {
  return guarded([&] {
    require(client, operation, reply);
    *reply = "";
    berth::Reply answer = client->operations.apply(operation);
    client->text = std::move(answer.line);
    *reply = client->text.c_str();
    if (answer.error) throw Error(*answer.error);
  });
}

berth_error* berth_prepare(berth_client* client, const char* json, berth_request** request) {
  return guarded([&] {
    require(client, json, request);
    const berth::wire::Fields fields(
        client->reader.read(json),
        {"app guard prefer strategy precedence", berth::wire::request_fields});
    *request = new berth_request{client->scheduler.prepare(decode_request(fields))};
  });
}

void berth_request_free(berth_request* request) {
  delete request;
}

berth_error* berth_query(berth_client* client, const berth_request* request, size_t* count) {
  return guarded([&] {
    require(client, request, count);
    client->scheduler.query(request->request, client->nodes);
    *count = client->nodes.size();
  });
}

berth_error* berth_query_nodes(berth_client* client, size_t limit, const char* const** names,
                               size_t* count) {
  return guarded([&] {
    require(client, names, count);
    client->names = client->nodes.names(limit);
    point_at_names(*client);
    *names = client->pointers.data();
    *count = client->pointers.size();
  });
}

berth_error* berth_top(berth_client* client, const berth_request* request, size_t most,
                       const char* const** names, const float** scores, size_t* count) {
  return guarded([&] {
    require(client, request, names, scores, count);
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
  return guarded([&] {
    require(client, request, columns);
    if (count_count > 0) require(counts);
    std::vector<berth::Count> wanted;
    for (const berth_count& count : std::span(counts, count_count)) {
      require(count.scope, count.tag);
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
  berth_member member{};
  member.size = sizeof member;
  member.request = request;
  member.count = count;
  member.ids = ids;
  member.node = node;
  berth_place_options options{};
  options.size = sizeof options;
  options.lease_ms = lease_ms;
  return berth_place_gang(client, &member, 1, &options, placement);
}

berth_error* berth_place_gang(berth_client* client, const berth_member* members,
                              size_t member_count, const berth_place_options* options,
                              const berth_placement** placement) {
  return guarded([&] {
    require(client, placement);
    if (member_count > 0) require(members);
    std::vector<berth::Member> gang;
    for (const berth_member& each : std::span(members, member_count)) {
      gang.push_back(member_of(each));
    }
    const auto chosen = options == nullptr ? berth::PlaceOptions() : options_of(*options);
    point_at_placement(*client, client->scheduler.place(gang, chosen));
    *placement = &client->placement;
  });
}

berth_error* berth_confirm(berth_client* client, const char* id) {
  return guarded([&] {
    require(client, id);
    client->producer.confirm(id);
  });
}

berth_error* berth_release(berth_client* client, const char* id) {
  return guarded([&] {
    require(client, id);
    client->producer.release(id);
  });
}
