#pragma once

// An outstanding resource request is an application's entries with one priority and id. No entry
// has a count of zero, and no request is without an entry.

#include <berth/resource_request.hpp>

#include "table/layout.hpp"
#include "table/log/change_log.hpp"

namespace berth::table {

std::string request_key(std::string_view app, std::int32_t priority, std::int64_t id);

// Replaces the entry, which the caller has checked, or with a count of zero removes it.
void put_ask(Transaction& transaction, std::string_view app, const ResourceRequest& entry);
void erase_ask(Transaction& transaction, Ref<AskRecord> entry);

// `request` is the result of request_key.
Ref<AskRecord> find_ask(const Snapshot& view, std::string_view request, std::string_view name);

// Sends the application to the back of the order of service.
void mark_served(Transaction& transaction, Ref<AppRecord> app);
// Returns the applications that have been served, the least recent first.
std::vector<Turn> turns(const Snapshot& view);

// Takes one from each of the request's named entries, and sends its application to the back of the
// queue. The caller gives the application an allocation in the same transaction.
void count_grant(Transaction& transaction, std::string_view request,
                 std::span<const std::string_view> names);

Ask read_entry(const Snapshot& view, Ref<AskRecord> entry);
// Returns the request's entries in order of name.
Ask read_request(const Snapshot& view, Ref<RequestRecord> request);
Ask decode_ask(std::string_view key, std::int32_t count, std::string_view terms);

// Returns the requests of `app`, or of all if it is empty, sorted by application, priority and id.
std::vector<Ref<RequestRecord>> find_requests(const Snapshot& view, std::string_view app);
// all_asks reads those requests, one Ask for each application. Times are ResourceRequest::asked.
enum class Times : std::uint8_t { left_out, included };
std::vector<Ask> all_asks(const Snapshot& view, std::string_view app, Times times);

}  // namespace berth::table
