#pragma once

#include <string>
#include <string_view>

namespace berth::document {

// The same JSON, with DEL and U+0080 to U+009F escaped. JSON allows them raw, and a writer leaves
// them so, but a terminal obeys them.
inline std::string printable_json(std::string_view json) {
  constexpr std::string_view hex = "0123456789abcdef";
  std::string shown;
  shown.reserve(json.size());
  for (const char letter : json) {
    const auto byte = static_cast<unsigned char>(letter);
    const bool ends_wide_control = byte >= 0x80 && byte <= 0x9f && shown.ends_with('\xc2');
    if (ends_wide_control) shown.pop_back();
    if (ends_wide_control || byte == 0x7f) {
      shown += {'\\', 'u', '0', '0', hex[byte / 16], hex[byte % 16]};
    } else {
      shown += letter;
    }
  }
  return shown;
}

}  // namespace berth::document
