// This file has the C interface's errors, tables and feeds.

#include <berth/feed.hpp>

#include "boundary.hpp"

struct berth_feed {
  berth::Feed feed;
};

using berth::c::guarded;
using berth::c::or_defaults;
using berth::c::out_of_memory;

namespace {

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
  if (callback == nullptr)
    throw berth::Error(berth::ErrorCode::invalid_argument, "the callback is NULL");
  if (!callback(arguments...))
    throw berth::Error(berth::ErrorCode::invalid_argument, "the callback said to stop");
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
