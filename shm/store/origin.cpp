#include "origin.hpp"

#include <berth/error.hpp>

#include <fmt/core.h>

#include "names.hpp"

namespace berth::store {

void Origin::require_unchanged() const {
  const Header& header = *segment_.memory().header;
  const bool has_changed =
      header.committed != copied_ || (header.retired != 0 && !segment_.has_its_name());
  if (!has_changed || std::chrono::steady_clock::now() < made_ + std::chrono::seconds(1)) return;
  throw Error(ErrorCode::bad_table,
              fmt::format("table {} has changed since it was opened, and one of format {} is read "
                          "from a copy: run 'berth upgrade' on it, and open it again",
                          quote(segment_.name()), segment_.format()));
}

}  // namespace berth::store
