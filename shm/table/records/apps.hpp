#pragma once

// Applications. One that is not declared exists only while it has something.

#include <berth/cluster.hpp>

#include <string>
#include <string_view>
#include <vector>

#include "table/layout.hpp"

namespace berth::table {

// Checks the application, and makes its tags a set.
void normalise_app(Application& app);
Application read_app(const Snapshot& view, Ref<AppRecord> app);
bool is_declared(const Snapshot& view, Ref<AppRecord> app);

// In order. A null application has none.
std::vector<std::string> app_tags(const Snapshot& view, Ref<AppRecord> app);

// Once there are queue rules, throws unless the application is declared.
void check_admitted(const Snapshot& view, std::string_view id);
void check_admitted(const Snapshot& view, Ref<AppRecord> app);
// Finds the application or registers it. The caller gives it something in the same transaction.
Ref<AppRecord> register_app(Transaction& transaction, std::string_view id);
// The same, if it is admitted.
Ref<AppRecord> open_app(Transaction& transaction, std::string_view id);
void declare_app(Transaction& transaction, Application application);
// Not declared, with nothing, and not being removed.
bool is_idle(const Snapshot& view, Ref<AppRecord> app);
// To be called after taking something from it.
void close_app_if_idle(Transaction& transaction, Ref<AppRecord> app);

}  // namespace berth::table
