#include <berth/roles.hpp>

#include "internals.hpp"
#include "place/roles/planner.hpp"

namespace berth::inline BERTH_ABI {

struct Roles::State {
  roles::Document document;
};

Roles::Roles(std::string_view text, std::string_view source)
    : state_(std::make_shared<State>(State{roles::read_document(text, std::string(source))})) {}

RolePlan Roles::plan(const Table& table, std::string_view app) const {
  return roles::plan(detail::Internals::of(table), state_->document, app);
}

RolePlan Roles::apply(const Table& table, std::string_view app) const {
  return roles::apply(detail::Internals::of(table), state_->document, app);
}

}  // namespace berth::inline BERTH_ABI
