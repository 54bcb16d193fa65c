#pragma once

#include <berth/cluster.hpp>
#include <berth/export.hpp>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace berth::inline BERTH_ABI {

namespace detail {
struct Internals;
}

// The nodes that pass a request, from one state of the table: a row for each, in no stated order.
// Give the same one to view after view, and its memory and its names are reused. What it hands out
// lasts until then.
class BERTH_API Columns {
 public:
  Columns();
  Columns(Columns&& other) noexcept;
  Columns& operator=(Columns&& other) noexcept;
  ~Columns();

  [[nodiscard]] Version version() const noexcept;
  [[nodiscard]] std::size_t size() const noexcept;
  // ErrorCode::not_found, here and below, for a row or a column that it lacks.
  [[nodiscard]] const std::string& node(std::size_t row) const;

  // Every one that the table has, in order.
  [[nodiscard]] std::vector<std::string> resources() const;
  // In whole units: cores, bytes. Nothing is free where a node is overcommitted.
  [[nodiscard]] std::span<const double> free(std::string_view resource) const;
  [[nodiscard]] std::span<const double> capacity(std::string_view resource) const;
  // Of the Count with that index among those that were asked for.
  [[nodiscard]] std::span<const std::int64_t> counts(std::size_t index) const;

 private:
  friend struct detail::Internals;
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace berth::inline BERTH_ABI
