#include <berth/columns.hpp>

#include "internals.hpp"

namespace berth::inline BERTH_ABI {
namespace {

using store::Snapshot;
using table::NodeRecord;

// Reads the table as the query saw it while the journal reaches back that far, else as it is now.
template <class Reader>
auto read_back(const Table& handle, std::optional<store::Position> position, const Reader& reader) {
  const table::SharedTable& table = detail::Internals::of(handle);
  if (!position) return table.read(reader);
  try {
    return reader(Snapshot(table.store().segment().memory(), *position));
  } catch (const store::Lapped&) {
    return table.read(reader);
  }
}

// Returns whether the node already had its slot at that version.
bool was_seated(const Snapshot& view, store::Ref<NodeRecord> node, Version version) {
  return node && view.get(node[&NodeRecord::seated_version]) <= version;
}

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

NodeSet::NodeSet() = default;
NodeSet::NodeSet(NodeSet&& other) noexcept = default;
NodeSet& NodeSet::operator=(NodeSet&& other) noexcept = default;
NodeSet::~NodeSet() = default;

NodeSet::NodeSet(const NodeSet& other)
    : state_(other.state_ ? std::make_unique<State>(*other.state_) : nullptr) {}

NodeSet& NodeSet::operator=(const NodeSet& other) {
  if (this != &other) *this = NodeSet(other);
  return *this;
}

Version NodeSet::version() const noexcept {
  return state_ ? state_->version : 0;
}

std::size_t NodeSet::size() const noexcept {
  return state_ ? engine::count_bits(state_->slots) : 0;
}

bool NodeSet::empty() const noexcept {
  return !state_ || !engine::any_bit(state_->slots);
}

bool NodeSet::contains(std::string_view node) const {
  if (!state_ || !state_->table) return false;
  if (const auto& names = state_->names) return std::ranges::find(*names, node) != names->end();
  return read_back(*state_->table, state_->position, [&](const Snapshot& view) {
    const auto record = table::node_index().find(view, node);
    return was_seated(view, record, state_->committed_version) &&
           engine::has_bit(state_->slots, slot_of(view, record));
  });
}

std::vector<std::string> NodeSet::names(std::size_t limit) const {
  if (!state_ || !state_->table) return {};
  if (const auto& names = state_->names) {
    return {names->begin(), names->begin() + std::ptrdiff_t(std::min(limit, names->size()))};
  }
  return read_back(*state_->table, state_->position,
                   [&](const Snapshot& view) { return state_->read_names(view, limit); });
}

std::vector<std::string> NodeSet::State::read_names(const Snapshot& view, std::size_t limit) const {
  std::vector<std::string> found;
  found.reserve(std::min(limit, engine::count_bits(slots)));
  for (auto slot = engine::next_bit(slots); slot != table::nowhere && found.size() < limit;
       slot = engine::next_bit(slots, slot + 1)) {
    const auto node = table::node_at(view, slot);
    if (was_seated(view, node, committed_version)) found.push_back(key_of(view, node));
  }
  return found;
}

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
