#include "inventory.hpp"

#include <fmt/core.h>
#include <berth/error.hpp>
#include <berth/limits.hpp>

#include <algorithm>
#include <array>
#include <unordered_map>
#include <utility>

#include "document.hpp"
#include "readers.hpp"

namespace berth::inventory {
namespace {

std::string checked_text(const std::string& text, std::size_t limit) {
  if (text.size() > limit) {
    throw Error(ErrorCode::limit, fmt::format("{} is longer than {} bytes", quote(text), limit));
  }
  if (text.find('\0') != std::string::npos) {
    throw Error(ErrorCode::invalid_argument, quote(text) + " has a NUL character");
  }
  return text;
}

void refuse_duplicates(const std::vector<Entry>& nodes) {
  std::unordered_map<std::string_view, std::size_t> lines;
  lines.reserve(nodes.size());
  for (const auto& [update, line] : nodes) {
    if (const auto [first, added] = lines.emplace(update.name, line); !added) {
      document::refuse_line(line, fmt::format("duplicate node name {}, first on line {}",
                                              quote(update.name), first->second));
    }
  }
}

Inventory read_text(std::string_view text, std::optional<Format> format, const Options& options) {
  refuse_other_formats(text);
  if (!format) {
    throw Error(ErrorCode::invalid_argument,
                fmt::format("its name does not tell its format: give --format {}", format_names));
  }
  if (trimmed(text).empty()) throw Error(ErrorCode::invalid_argument, "the file is empty");
  if (format == Format::csv) return read_delimited(text, ',', options.delimited);
  if (format == Format::tsv) return read_delimited(text, '\t', options.delimited);
  if (format == Format::topology) {
    return is_kubectl_table(text) ? read_kubectl_table(text, options.kubernetes)
                                  : read_topology(text);
  }
  return read_kubernetes(text, format == Format::json || looks_like_json(text), options.kubernetes);
}

}  // namespace

std::optional<Format> format_named(std::string_view name) {
  static constexpr auto formats = std::to_array<std::pair<std::string_view, Format>>({
      {"json", Format::json},
      {"jsonl", Format::json},
      {"ndjson", Format::json},
      {"yaml", Format::yaml},
      {"yml", Format::yaml},
      {"csv", Format::csv},
      {"tsv", Format::tsv},
      {"tab", Format::tsv},
      {"topology", Format::topology},
      {"data", Format::topology},
      {"map", Format::topology},
      {"table", Format::topology},
      {"txt", Format::topology},
      {"xml", Format::topology},
  });
  for (const auto& [spelling, format] : formats) {
    if (spelling == lower_case(name)) return format;
  }
  return std::nullopt;
}

Inventory read(const std::string& file, std::string_view text, std::optional<Format> format,
               const Options& options) {
  const auto read_whole = [&] {
    Inventory whole = read_text(text, format, options);
    refuse_duplicates(whole.nodes);
    return whole;
  };
  Inventory inventory = document::within(file, read_whole);
  inventory.file = file;
  if (inventory.nodes.empty()) inventory.warnings.emplace_back("it lists no nodes");
  for (auto& warning : inventory.warnings) warning.insert(0, file + ": ");
  return inventory;
}

// Only the start of a line counts, since a manifest may carry a whole slurm.conf, indented.
void refuse_other_formats(std::string_view text) {
  constexpr std::array slurm_keys{
      "switchname=", "nodename=", "blockname=", "partitionname=", "clustername=", "slurmctldhost="};
  bool follows_name = false;
  for (int lines = 0; lines < 1000 && !text.empty(); ++lines) {
    const std::string_view line = take_line(text);
    if (follows_name && (line.starts_with("Roles:") || line.starts_with("Namespace:"))) {
      throw Error(ErrorCode::invalid_argument,
                  "this is what 'kubectl describe' prints, which is for people to read: save "
                  "'kubectl get' with -o json or -o yaml");
    }
    follows_name = line.starts_with("Name:");
    const std::string start = lower_case(line.substr(0, 20));
    if (std::ranges::any_of(slurm_keys, [&](const char* key) { return start.starts_with(key); })) {
      throw Error(
          ErrorCode::invalid_argument,
          "this is Slurm's configuration, which Berth does not read. For the nodes, load a "
          "CSV: (echo name,cpu,memory; sinfo -hN -o '%N,%c,%mMi' | sort -u). For the racks, "
          "load lines of HOST /SWITCH: 'scontrol show hostnames' spells out a switch's nodes");
    }
  }
}

std::string checked_name(const std::string& text) {
  if (text.empty()) throw Error(ErrorCode::invalid_argument, "the name is missing or empty");
  return checked_text(text, limits::name_bytes);
}

std::string checked_value(const std::string& text) {
  return checked_text(text, limits::tag_bytes);
}

std::string_view trimmed(std::string_view text) {
  // The last three are the no-break space, the zero-width space and the byte-order mark.
  static constexpr auto blanks =
      std::to_array<std::string_view>({" ", "\t", "\n", "\u00a0", "\u200b", "\ufeff"});
  for (std::size_t before = 0; before != text.size();) {
    before = text.size();
    for (const auto blank : blanks) {
      if (text.starts_with(blank)) text.remove_prefix(blank.size());
      if (text.ends_with(blank)) text.remove_suffix(blank.size());
    }
  }
  return text;
}

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, std::min(text.find('\n'), text.size()) + 1);
  text.remove_prefix(line.size());
  return line;
}

}  // namespace berth::inventory
