#include "operand.hpp"

#include "table/index/columns.hpp"

namespace berth::engine {
namespace {

using constraint::Subject;
using table::Cells;
using table::Column;
using table::ColumnKind;
using table::DomainRecord;
using table::FreeSummary;
using table::SlotMap;

static_assert(offsetof(FreeSummary, slots) == 0 && offsetof(FreeSummary, least) == 8 &&
                  offsetof(FreeSummary, most) == 16 && sizeof(FreeSummary) == 24,
              "the kernel `settle` reads a summary as these three words");

// With up to this many domains, ORing their bitmaps beats looking up each node's domain.
constexpr std::size_t few_domains = 128;

Cells column_cells(const Snapshot& view, store::Key key, Scope scope) {
  const auto column = table::column_index().find(view, key);
  return column ? view.get(column[&Column::cells][scope]) : Cells{};
}

void add_numbers(const Snapshot& view, const Probe& probe, Counts& counts) {
  const auto key = table::column_index().find(view, probe.keys[0].get());
  if (!key) return;
  const Term& term = probe.term;
  children_of(key).for_each(view, [&](store::Ref<Column> value) {
    const std::int64_t number = view.get(value[&Column::number]);
    if (term.subject == Subject::label_above ? number > term.number : number < term.number) {
      counts.add(view.get(value[&Column::cells][probe.scope]));
    }
  });
}

// Names have no columns: the index of nodes answers for them.
void add_names(const Snapshot& view, const Probe& probe, Counts& counts) {
  static const HashedKey host_label(column_key(ColumnKind::label_key, constraint::host_key));
  const bool is_host = probe.term.subject == Subject::host;
  const Cells renamed = is_host ? column_cells(view, host_label.get(), table::node_scope) : Cells{};
  for (const auto& name : probe.term.values) {
    const auto node = table::node_index().find(view, name);
    if (!node) continue;
    const table::Location location = view.get(node[&table::NodeRecord::location]);
    if (table::count_at(view, renamed, location[table::node_scope]) != 0) continue;
    if (location[probe.scope] != table::nowhere) counts.ones.push_back(location[probe.scope]);
  }
}

}  // namespace

void Operand::bind(const Snapshot& view, const Probe& probe, Counter& counter) {
  probe_ = &probe;
  range_.clear();
  set_bounds(probe.term.min, probe.term.max);
  bind_subject(view, counter);
  const std::size_t domains =
      probe.scope == table::node_scope ? 0 : table::extent_of(view, probe.scope);
  tallied_ = domains <= most_tallied ? domains : 0;
  for (Index index = 0; index < tallied_; ++index) tally_[index] = range_.count_at(view, index);
}

void Operand::bind_subject(const Snapshot& view, Counter& counter) {
  const Probe& probe = *probe_;
  switch (probe.term.subject) {
    case Subject::tag:
    case Subject::guard:
      return bind_containers(view, counter);
    case Subject::label_above:
    case Subject::label_below:
      return add_numbers(view, probe, range_.sum());
    case Subject::rack_name:
      for (const HashedKey& key : probe.keys) {
        const auto rack = table::domain_index().find(view, key.get());
        if (rack) range_.sum().add(view.get(rack[&DomainRecord::members]));
      }
      return;
    case Subject::taint:
      return bind_taints(view);
    case Subject::resource:
      resource_ = resource_named(view, probe.resource());
      return;
    case Subject::host:
    case Subject::node_name:
      add_names(view, probe, range_.sum());
      [[fallthrough]];
    default:
      for (const HashedKey& key : probe.keys) {
        range_.sum().add(column_cells(view, key.get(), probe.scope));
      }
  }
}

void Operand::bind_containers(const Snapshot& view, Counter& counter) {
  const Term& term = probe_->term;
  const auto count_in = [&, &selections = probe_->selections](Scope scope) {
    counter.count(view, selections[0], scope, range_.sum());
    if (selections.size() > 1) counter.count(view, selections[1], scope, range_.less());
  };
  if (term.bounds == constraint::Bounds::bootstrap) {
    // By default the count is taken at node scope, since a level misses nodes that have no value.
    bool is_nowhere = true;
    auto scopes = static_cast<Word>(term.number == 0 ? 1 << table::node_scope : term.number);
    for (; scopes != 0 && is_nowhere; scopes &= scopes - 1) {
      count_in(std::countr_zero(scopes));
      is_nowhere = is_zero_everywhere();
      range_.clear();
    }
    set_bounds(is_nowhere ? 0 : term.min, term.max);
  }
  count_in(probe_->scope);
}

void Operand::bind_taints(const Snapshot& view) {
  const auto sort = table::column_index().find(view, probe_->keys[0].get());
  if (!sort) return;
  const Term& term = probe_->term;
  const auto add = [&](store::Ref<Column> column) {
    range_.sum().add(view.get(column[&Column::cells][table::node_scope]));
  };
  if (term.tolerations.empty() && wants_none(term)) return add(sort);
  children_of(sort).for_each(view, [&](store::Ref<Column> taint) {
    const store::Stored stored = stored_key(view, taint);
    key_.resize(stored.bytes);
    view.read(stored.offset, key_.data(), key_.size());
    const table::ColumnName name = table::split_column_key(key_);
    const TaintEffect effect = effect_in(name);
    if (!tolerates(term.tolerations, name.owner, name.name.substr(1), effect)) add(taint);
  });
}

void Operand::leave_out(Index index, std::int64_t count) {
  auto& ones = range_.less().ones;
  ones.insert(ones.end(), static_cast<std::size_t>(count), index);
  if (index < tallied_) tally_[index] -= count;
  prepared_ = false;
}

void Operand::set_bounds(std::int64_t min, std::int64_t max) {
  range_.set_bounds(min, is_resource() ? std::numeric_limits<std::int64_t>::max() : max);
  prepared_ = false;
}

std::optional<std::int64_t> Operand::observe(const Snapshot& view, Slot slot) const {
  if (is_resource()) return resource_.free.get(view, slot);
  const Index index = table::index_in(view, probe_->scope, slot);
  if (index == table::nowhere) return std::nullopt;
  return index < tallied_ ? tally_[index] : range_.count_at(view, index);
}

std::int64_t Operand::floor_of_counts() const {
  return tallied_ == 0 ? 0 : *std::min_element(tally_.begin(), tally_.begin() + tallied_);
}

bool Operand::holds(const Snapshot& view, Slot slot) const {
  const auto seen = observe(view, slot);
  return seen && range_.admits(*seen) && !(is_resource() && is_barred_by_devices(view, slot));
}

bool Operand::is_barred_by_devices(const Snapshot& view, Slot slot) const {
  return !table::suits_devices(probe_->term.min) && resource_.devices.get(view, slot).count != 0;
}

void Operand::prepare(const Snapshot& view, Workspace& workspace) {
  if (prepared_ || is_resource()) return;
  const std::size_t extent = table::extent_of(view, probe_->scope);
  if (probe_->scope == table::node_scope) {
    range_.prepare(view, extent, workspace);
  } else {
    judge_domains(view, extent, workspace);
  }
  prepared_ = true;
}

void Operand::judge_domains(const Snapshot& view, std::size_t domains, Workspace& workspace) {
  const std::size_t tiles = (domains / tile_slots) + 1;
  verdicts_.resize(tiles * tile_words);
  if (tallied_ > 0) {
    std::ranges::fill(verdicts_, 0);
    for (Index index = 0; index < domains; ++index) {
      assign_bit(verdicts_.data(), index, range_.admits(tally_[index]));
    }
  } else {
    range_.prepare(view, domains, workspace);
    for_each_window(0, tiles, [&](Window window) {
      workspace.validated([&] {
        range_.apply(view, window, Combine::assign, &verdicts_[window.first_word()], workspace);
      });
    });
  }

  few_domains_ = probe_->scope != table::rack_scope && domains <= few_domains;
  if (few_domains_) gather_members(view, domains, workspace);
}

// If every node has a domain, the domains that fail say as much as those that pass.
void Operand::gather_members(const Snapshot& view, std::size_t domains, Workspace& workspace) {
  std::array<Cells, few_domains> members;
  std::size_t nodes = 0;
  std::size_t passing = 0;
  for (Index index = 0; index < domains; ++index) {
    const auto domain = table::domain_at(view, probe_->scope, index);
    if (domain) members[index] = view.get(domain[&DomainRecord::members]);
    nodes += members[index].size;
    passing += has_bit(verdicts_, index) ? 1 : 0;
  }
  const bool by_failing = passing * 2 > domains && nodes == table::node_index().size(view);
  members_.clear();
  members_.set_bounds(by_failing ? 0 : 1, by_failing ? 0 : constraint::unbounded);
  for (Index index = 0; index < domains; ++index) {
    if (has_bit(verdicts_, index) != by_failing) members_.sum().add(members[index]);
  }
  members_.prepare(view, table::extent_of(view, table::node_scope), workspace);
}

void Operand::apply(const Snapshot& view, Window window, Combine mode, Word* bits,
                    Workspace& workspace) const {
  if (is_resource()) return fit(view, window, bits, workspace);
  if (probe_->scope == table::node_scope) return range_.apply(view, window, mode, bits, workspace);
  if (few_domains_) return members_.apply(view, window, mode, bits, workspace);
  Word* verdicts = mode == Combine::assign ? bits : workspace.term.data();
  if (probe_->scope == table::rack_scope) {
    spread_racks(view, window, verdicts, workspace);
  } else {
    spread_domains(view, window, verdicts);
  }
  if (verdicts != bits) kernels->combine(bits, verdicts, window.tiles, mode, false);
}

void Operand::spread_racks(const Snapshot& view, Window window, Word* bits,
                           Workspace& workspace) const {
  // A family is an index into verdicts_, so it is copied and validated before it is used.
  std::array<std::uint32_t, block_tiles> families;
  view.get(table::slot_map()[&SlotMap::tile_family])
      .read(view, window.first_tile, window.tiles, families.data());
  const auto spread = [&](const std::uint8_t* racks) {
    kernels->spread_racks(bits, racks, families.data(), verdicts_.data(), window.tiles);
  };
  workspace.scan(view, view.get(table::slot_map()[&SlotMap::group_rack]),
                 window.first_tile * table::tile_groups, window.tiles * table::tile_groups, spread);
}

void Operand::spread_domains(const Snapshot& view, Window window, Word* bits) const {
  const auto domain_of_slot =
      view.get(table::scope_record(probe_->scope)[&table::ScopeRecord::domain_of_slot]);
  std::array<Index, 64> domains;
  for (std::size_t word = 0; word < window.words(); ++word) {
    domain_of_slot.read(view, window.first_index() + (word * 64), domains.size(), domains.data());
    Word verdicts = 0;
    for (std::size_t i = 0; i < domains.size(); ++i) {
      verdicts |= Word{has_bit(verdicts_, domains[i] - 1) ? 1U : 0U} << i;
    }
    bits[word] = verdicts;
  }
}

void Operand::fit(const Snapshot& view, Window window, Word* bits, Workspace& workspace) const {
  static_assert(decltype(resource_.free)::per_chunk == tile_slots);
  const std::int64_t least = min();
  if (least == no_minimum) return;
  if (has_devices() && !table::suits_devices(probe_->term.min)) [[unlikely]] {
    for_each_bit({bits, window.words()}, [&](Index place) {
      assign_bit(bits, place, !is_barred_by_devices(view, window.first_index() + place));
    });
  }
  // The summaries say nothing of amounts at or below zero.
  std::array<std::uint8_t, block_tiles> doubtful;
  doubtful.fill(0xff);
  const auto settle = [&](Window part) {
    const std::size_t done = part.first_tile - window.first_tile;
    workspace.scan(view, resource_.summaries, part.first_tile, part.tiles, [&](const auto* stored) {
      kernels->settle(bits + (done * tile_words), part.tiles,
                      reinterpret_cast<const std::int64_t*>(stored), least, &doubtful[done]);
    });
  };
  constexpr std::size_t chunk_tiles = decltype(resource_.summaries)::per_chunk;
  if (least > 0) for_each_window<chunk_tiles>(window.first_tile, window.end_tile(), settle);
  for (std::size_t i = 0; i < window.tiles; ++i, bits += tile_words) {
    if (doubtful[i] == 0 || (least <= 0 && !any_bit({bits, tile_words}))) continue;
    workspace.scan(
        view, resource_.free, (window.first_tile + i) * tile_slots, tile_slots,
        [&](const std::int64_t* free) { kernels->keep_at_least(bits, doubtful[i], free, least); });
  }
}

void Operand::limit_copies(const Snapshot& view, Portion portion, std::size_t tile,
                           const Word* bits, Copies& copies, Workspace& workspace) const {
  if (has_devices() && table::is_share(portion.each)) {
    for_each_bit({bits, tile_words}, [&](Index place) {
      const auto slot = static_cast<Slot>((tile * tile_slots) + place);
      const table::DeviceRoom room = devices(view, slot);
      const std::int64_t fit =
          room.free().empty() ? *observe(view, slot) / portion.each : room.copies(portion.each);
      copies[place] = static_cast<std::int32_t>(std::clamp<std::int64_t>(fit, 0, copies[place]));
    });
    return;
  }
  // A share may go on a device that is in use already.
  const std::int64_t taken = has_devices() && table::is_share(portion.taken) ? 0 : portion.taken;
  std::array<std::int64_t, tile_words> floors;
  std::ranges::transform(resource_.summaries.get(view, tile), floors.begin(), &FreeSummary::least);
  workspace.scan(view, resource_.free, tile * tile_slots, tile_slots,
                 [&](const std::int64_t* free) {
                   kernels->limit_copies(copies.data(), free, floors.data(), taken, portion.each);
                 });
}

}  // namespace berth::engine
