#include <berth/columns.hpp>

#include <berth/error.hpp>

#include <algorithm>

#include "internals.hpp"
#include "names.hpp"

namespace berth::inline BERTH_ABI {
namespace {

using ResourceColumns = engine::NodeColumns::Resource;

[[noreturn]] void refuse_missing(const std::string& what) {
  throw Error(ErrorCode::not_found, "the view has no " + what);
}

const ResourceColumns& columns_of(const engine::NodeColumns* columns, std::string_view resource) {
  if (columns != nullptr) {
    const auto found = std::ranges::find(columns->resources, resource, &ResourceColumns::name);
    if (found != columns->resources.end()) return *found;
  }
  refuse_missing("resource " + quote(resource));
}

}  // namespace

Columns::Columns() = default;
Columns::Columns(Columns&& other) noexcept = default;
Columns& Columns::operator=(Columns&& other) noexcept = default;
Columns::~Columns() = default;

Version Columns::version() const noexcept {
  return state_ ? state_->version : 0;
}

std::size_t Columns::size() const noexcept {
  return state_ ? state_->size() : 0;
}

const std::string& Columns::node(std::size_t row) const {
  if (row >= size()) refuse_missing("row " + std::to_string(row));
  return state_->name(row);
}

std::vector<std::string> Columns::resources() const {
  std::vector<std::string> names(state_ ? state_->resources.size() : 0);
  if (state_) std::ranges::transform(state_->resources, names.begin(), &ResourceColumns::name);
  return names;
}

std::span<const double> Columns::free(std::string_view resource) const {
  return columns_of(state_.get(), resource).free;
}

std::span<const double> Columns::capacity(std::string_view resource) const {
  return columns_of(state_.get(), resource).capacity;
}

std::span<const std::int64_t> Columns::counts(std::size_t index) const {
  if (!state_ || index >= state_->counts.size()) refuse_missing("count " + std::to_string(index));
  return state_->counts[index];
}

}  // namespace berth::inline BERTH_ABI
