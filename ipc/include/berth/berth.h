/* Berth for C99, and so for Go, Java, Rust and Python.
 *
 * A function that can fail returns NULL, or a berth_error that the caller frees. It has then
 * changed nothing. "No node fits" is a result, not an error. Text is UTF-8 and ends with a NUL.
 *
 * Threads may share a berth_table. A berth_client, with its berth_requests, is for one thread at a
 * time. Text that a client gives out lasts until the next call on that client.
 *
 * What <berth/berth.hpp> does not promise holds here too. */

#ifndef BERTH_BERTH_H
#define BERTH_BERTH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* NOLINTBEGIN(modernize-*): this is C */

typedef struct berth_error berth_error;
typedef struct berth_table berth_table;
typedef struct berth_client berth_client;
typedef struct berth_request berth_request;
typedef struct berth_feed berth_feed;

/* Returns the release, such as "0.3.0". */
const char* berth_library_version(void);

/* These are the values of berth::ErrorCode. Later releases may add codes. */
enum {
  BERTH_INVALID_ARGUMENT = 1,
  BERTH_SYNTAX = 2,
  BERTH_NOT_FOUND = 3,
  BERTH_CONFLICT = 4,
  BERTH_LIMIT = 5,
  BERTH_NO_SPACE = 6,
  BERTH_BAD_TABLE = 7,
  BERTH_PERMISSION = 8,
  BERTH_TIMEOUT = 9,
  BERTH_FELL_BEHIND = 10,
  BERTH_SYSTEM = 11
};

int berth_error_code(const berth_error* error);
const char* berth_error_message(const berth_error* error);
/* Like every function that frees, it accepts NULL. */
void berth_error_free(berth_error* error);

/* ---- Tables. A name without a slash is a shared-memory object; one with a slash is a path. */

berth_error* berth_table_create(const char* name, berth_table** table);
berth_error* berth_table_open(const char* name, bool read_only, berth_table** table);
/* Removes the name. Whoever has the table open keeps it. */
berth_error* berth_table_destroy(const char* name);
/* The table's clients stay usable. */
void berth_table_free(berth_table* table);

/* Sleeps until the table's version is past `*version`, which it updates, or until the timeout. */
berth_error* berth_table_wait(berth_table* table, uint64_t* version, int64_t timeout_ms);

berth_error* berth_table_version(berth_table* table, uint64_t* version);

/* The caller owns every struct that opens with `size`, and sets that to the struct's sizeof, so
 * that later releases can add fields at the end. A field that is zero has its default. */

typedef struct berth_table_options {
  size_t size;
  bool read_only; /* This and lock_timeout_ms are for opening. */
  int64_t lock_timeout_ms;
  unsigned mode; /* This and the rest are for creating. */
  const char* group;
  uint64_t max_bytes;
  uint64_t journal_bytes;
  uint64_t change_log_bytes;
} berth_table_options;

/* `options` may be NULL, here and below. */
berth_error* berth_table_create_with(const char* name, const berth_table_options* options,
                                     berth_table** table);
berth_error* berth_table_open_with(const char* name, const berth_table_options* options,
                                   berth_table** table);
/* Rebuilds a table that fails the `check` operation, or is from another boot. */
berth_error* berth_table_repair(const char* name, const berth_table_options* options,
                                size_t* problems);
/* Brings a table to this format, whoever is attached. */
berth_error* berth_table_upgrade(const char* name, const berth_table_options* options,
                                 uint32_t* old_format);

/* A callback returns whether to go on, and must not jump out. If it says no, the call that it
 * serves fails with BERTH_INVALID_ARGUMENT. */
typedef bool (*berth_work)(void* context);
typedef bool (*berth_receiver)(void* context, const char* operation);

/* Makes all that this thread does inside `work`, through any client of the table, one transaction.
 * Go must lock the goroutine to its thread. */
berth_error* berth_table_batch(berth_table* table, berth_work work, void* context,
                               uint64_t* version);
/* Gives each of the JSON operations that rebuild the table as it was at `*version`. */
berth_error* berth_table_dump(berth_table* table, berth_receiver receive, void* context,
                              uint64_t* version);

/* ---- Feeds: the changes after a version, in order. A feed is for one thread at a time. */

berth_error* berth_feed_new(berth_table* table, uint64_t after, berth_feed** feed);
void berth_feed_free(berth_feed* feed);
/* Gives the next version's operations, or none at the timeout. `*version` is the last given. */
berth_error* berth_feed_next(berth_feed* feed, int64_t timeout_ms, berth_receiver receive,
                             void* context, uint64_t* version);

/* ---- Clients. A client starts no threads, unless it is told to. */

typedef struct berth_client_options {
  size_t size;
  unsigned threads;     /* for very large tables, and berth_query_many */
  const uint64_t* seed; /* breaks ties between nodes */
  uint32_t backtrack_budget;
} berth_client_options;

berth_error* berth_client_new(berth_table* table, berth_client** client);
berth_error* berth_client_new_with(berth_table* table, const berth_client_options* options,
                                   berth_client** client);
void berth_client_free(berth_client* client);

/* Applies any JSON operation. `*reply` is its reply line, also when the operation is refused. */
berth_error* berth_apply(berth_client* client, const char* operation, const char** reply);

/* ---- The fast path: no JSON after berth_prepare. */

/* `json` is an object with a request's fields, and any of `guard`, `prefer`, `strategy` and
 * `precedence`. */
berth_error* berth_prepare(berth_client* client, const char* json, berth_request** request);
void berth_request_free(berth_request* request);

/* Counts the nodes that pass. */
berth_error* berth_query(berth_client* client, const berth_request* request, size_t* count);
/* Counts for several requests, on one state of the table. `counts` has room for each. */
berth_error* berth_query_many(berth_client* client, const berth_request* const* requests,
                              size_t request_count, size_t* counts);
/* Gives the names of up to `limit` of the nodes that passed the client's last berth_query. */
berth_error* berth_query_nodes(berth_client* client, size_t limit, const char* const** names,
                               size_t* count);

/* Gives the best `most` of the nodes that pass, by the request's `score`, the best first. */
berth_error* berth_top(berth_client* client, const berth_request* request, size_t most,
                       const char* const** names, const float** scores, size_t* count);

/* This counts the containers with `tag`, such as "all/web", in a node's domain of `scope`. */
typedef struct berth_count {
  const char* scope;
  const char* tag;
} berth_count;

/* The client owns the next two structs, as it does text. Later releases may add fields at the end.
 */

typedef struct berth_columns {
  uint64_t version;
  size_t rows; /* one for each node that passes, in every column */
  const char* const* nodes;
  size_t resource_count;
  const char* const* resources;
  const double* const* free; /* a column for each resource, in whole units */
  const double* const* capacity;
  const int64_t* const* counts; /* a column for each that was asked for */
} berth_columns;

typedef struct berth_placement {
  bool placed;
  bool gave_up; /* if not placed: the search ran out of budget, and proved nothing */
  uint64_t version;
  const char* const* ids; /* if placed: one for each container */
  const char* const* nodes;
  const char* explanation; /* if not placed: why, for people */
  size_t count;            /* the length of `ids` and of `nodes` */
  const char* const* evicted;
  size_t evicted_count;
} berth_placement;

/* Gives the nodes that pass, with what a scheduler needs to score them itself. `counts` may be NULL
 * if `count_count` is 0. */
berth_error* berth_view(berth_client* client, const berth_request* request,
                        const berth_count* counts, size_t count_count,
                        const berth_columns** columns);

/* Places `count` containers, all or none. `ids` is NULL, or has one for each: a repeat then returns
 * the first answer. `node` is the caller's own choice, or NULL. With a `lease_ms` other than 0 they
 * are released after that long, unless confirmed. */
berth_error* berth_place(berth_client* client, const berth_request* request, size_t count,
                         const char* const* ids, const char* node, int64_t lease_ms,
                         const berth_placement** placement);

/* The fields of the next two structs mean what they do in the `place` operation. */

typedef struct berth_member {
  size_t size;
  const berth_request* request;
  size_t count;
  const size_t* min_count;
  const char* const* ids;
  const char* node;
} berth_member;

typedef struct berth_place_options {
  size_t size;
  bool dry_run;
  int64_t lease_ms;
  const char* const* evict;
  size_t evict_count;
  const char* within;
  const char* const* compact;
  size_t compact_count;
  bool preempt;
  const char* const* may_evict;
  size_t may_evict_count;
  bool evict_on_node_only;
  bool kubernetes_victim_order;
  const char* job;
  int64_t limit_ms; /* 0: none */
} berth_place_options;

/* Places a gang, all or none. Its containers are in the order of the members. */
berth_error* berth_place_gang(berth_client* client, const berth_member* members,
                              size_t member_count, const berth_place_options* options,
                              const berth_placement** placement);

berth_error* berth_confirm(berth_client* client, const char* id);
/* An unknown id is harmless. */
berth_error* berth_release(berth_client* client, const char* id);

/* NOLINTEND(modernize-*) */

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
