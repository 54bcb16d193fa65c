#pragma once

#include <cstddef>

// Input past one of these is refused with ErrorCode::limit. Later releases may raise them.
namespace berth::limits {

inline constexpr std::size_t tag_bytes = 255;    // a tag, or an attribute's value
inline constexpr std::size_t name_bytes = 1024;  // any other name or id
inline constexpr std::size_t expression_bytes = 1 << 20;
inline constexpr std::size_t expression_depth = 128;
inline constexpr std::size_t expression_terms = 16'384;
inline constexpr std::size_t tags = 256;     // of one container or application
inline constexpr std::size_t labels = 4096;  // of one node
inline constexpr std::size_t container_labels = 256;
inline constexpr std::size_t resources = 256;    // of one node or container
inline constexpr std::size_t preferences = 64;   // of one request; its spread rules likewise
inline constexpr std::size_t devices = 64;       // of one resource on one node
inline constexpr std::size_t taints = 256;       // of one node; a request's tolerations likewise
inline constexpr std::size_t counts = 256;       // of one view in columns
inline constexpr std::size_t levels = 6;         // declared, beside `node` and `rack`
inline constexpr std::size_t label_scopes = 24;  // beside those
inline constexpr std::size_t gang_members = 20'000;
inline constexpr std::size_t ask_entries = 100'000;
// Of one entry: half of what a container may have, since it also gets those of the `*` entry.
inline constexpr std::size_t ask_tags = tags / 2;
inline constexpr std::size_t ask_expression_bytes = 16'000;
inline constexpr std::size_t grants = 250'000;  // one `schedule` stops here, and is not refused
// Of the allocations that one call returns. A gang is refused past it, and `schedule` stops there.
inline constexpr std::size_t answer_bytes = 128 << 20;
inline constexpr std::size_t batch_operations = 100'000;
// Of one JSON operation. The largest record fits even if its every byte is escaped, in six.
inline constexpr std::size_t line_bytes = 64 << 20;
inline constexpr std::size_t queue_file_bytes = 8 << 20;
inline constexpr std::size_t queue_rules = 10'000;
inline constexpr std::size_t queue_depth = 64;
inline constexpr std::size_t queues = 100'000;  // declared and created together

}  // namespace berth::limits
