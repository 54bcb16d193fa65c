#pragma once

// An application that is not declared exists only while it owns something.

#include <berth/cluster.hpp>

#include "table/layout.hpp"

namespace berth::table {

// Checks the application, and makes its tags a set.
void normalise_app(Application& app);
Application read_app(const Snapshot& view, Ref<AppRecord> app);
bool is_declared(const Snapshot& view, Ref<AppRecord> app);

// Returns the tags sorted. A null application has none.
std::vector<std::string> app_tags(const Snapshot& view, Ref<AppRecord> app);

// Once there are queue rules, throws unless the application is declared.
void check_admitted(const Snapshot& view, std::string_view id);
void check_admitted(const Snapshot& view, Ref<AppRecord> app);
// Finds the application or registers it. The caller gives it something in the same transaction.
Ref<AppRecord> register_app(Transaction& transaction, std::string_view id);
void declare_app(Transaction& transaction, Application application);
// An application is idle if it is not declared, owns nothing, and is not being removed.
bool is_idle(const Snapshot& view, Ref<AppRecord> app);
// Call this after taking something from the application.
void close_app_if_idle(Transaction& transaction, Ref<AppRecord> app);

}  // namespace berth::table
