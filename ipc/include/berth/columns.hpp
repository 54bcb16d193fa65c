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

// Columns have a row for each node that passes a request in one state of the table, in no stated
// order. Give the same object to view after view, and its memory and its names are reused. What it
// hands out lasts until then.
class BERTH_API Columns {
 public:
  Columns();
  Columns(Columns&& other) noexcept;
  Columns& operator=(Columns&& other) noexcept;
  ~Columns();

  [[nodiscard]] Version version() const noexcept;
  [[nodiscard]] std::size_t size() const noexcept;
  // This and the calls below throw ErrorCode::not_found for a row or a column that is not there.
  [[nodiscard]] const std::string& node(std::size_t row) const;

  // Returns the name of every resource that the table has, sorted.
  [[nodiscard]] std::vector<std::string> resources() const;
  // Amounts are in whole units: cores, bytes. Nothing is free where a node is overcommitted.
  [[nodiscard]] std::span<const double> free(std::string_view resource) const;
  [[nodiscard]] std::span<const double> capacity(std::string_view resource) const;
  // Returns the column for the Count with that index among those that were asked for.
  [[nodiscard]] std::span<const std::int64_t> counts(std::size_t index) const;

 private:
  friend struct detail::Internals;
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace berth::inline BERTH_ABI
