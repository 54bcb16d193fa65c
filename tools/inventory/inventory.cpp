#include "inventory.hpp"

#include <berth/limits.hpp>

#include <algorithm>
#include <array>
#include <unordered_map>

#include "readers.hpp"

namespace berth::inventory {
namespace {

std::string checked_text(const std::string& text, std::size_t limit) {
  if (text.size() > limit)
    refuse(fmt::format("{} is longer than {} bytes", quote(text), limit), ErrorCode::limit);
  if (text.find('\0') != std::string::npos) refuse(quote(text) + " has a NUL character");
  return text;
}

void refuse_duplicates(const std::vector<Entry>& nodes) {
  std::unordered_map<std::string_view, std::size_t> lines;
  lines.reserve(nodes.size());
  for (const auto& [update, line] : nodes) {
    if (const auto [first, added] = lines.emplace(update.name, line); !added) {
      refuse_line(line, fmt::format("duplicate node name {}, first on line {}", quote(update.name),
                                    first->second));
    }
  }
}

Inventory read_text(std::string_view text, std::optional<Format> format, const Options& options) {
  refuse_other_formats(text);
  if (!format)
    refuse(fmt::format("its name does not tell its format: give --format {}", format_names));
  if (trimmed(text).empty()) refuse("the file is empty");
  if (format == Format::csv) return read_delimited(text, ',', options.delimited);
  if (format == Format::tsv) return read_delimited(text, '\t', options.delimited);
  if (format == Format::topology) return read_topology(text, options.kubernetes);
  return read_kubernetes(text, format == Format::json || looks_like_json(text), options.kubernetes);
}

}  // namespace

std::optional<Format> format_named(std::string_view name) {
  if (is_among(name, {"json", "jsonl", "ndjson"})) return Format::json;
  if (is_among(name, {"yaml", "yml"})) return Format::yaml;
  if (is_among(name, {"csv"})) return Format::csv;
  if (is_among(name, {"tsv", "tab"})) return Format::tsv;
  if (is_among(name, {"topology", "data", "map", "table", "txt", "xml"})) return Format::topology;
  return std::nullopt;
}

Inventory read(const std::string& file, std::string_view text, std::optional<Format> format,
               const Options& options) {
  Inventory inventory = document::within(file, [&] { return read_text(text, format, options); });
  document::within(file, [&] { refuse_duplicates(inventory.nodes); });
  inventory.file = file;
  if (inventory.nodes.empty()) inventory.warnings.emplace_back("it lists no nodes");
  for (auto& warning : inventory.warnings) warning.insert(0, file + ": ");
  return inventory;
}

void refuse_other_formats(std::string_view text) {
  constexpr std::array slurm_keys{
      "switchname=", "nodename=", "blockname=", "partitionname=", "clustername=", "slurmctldhost="};
  bool follows_name = false;
  for (int lines = 0; lines < 1000 && !text.empty(); ++lines) {
    const std::string_view line = take_line(text);
    if (follows_name && (line.starts_with("Roles:") || line.starts_with("Namespace:"))) {
      refuse(
          "this is what 'kubectl describe' prints, which is for people to read: save "
          "'kubectl get' with -o json or -o yaml");
    }
    follows_name = line.starts_with("Name:");
    const std::string start = lower_case(line.substr(0, 20));
    if (std::ranges::any_of(slurm_keys, [&](const char* key) { return start.starts_with(key); })) {
      refuse(
          "this is Slurm's configuration, which Berth does not read. For the nodes, load a "
          "CSV: (echo name,cpu,memory; sinfo -hN -o '%N,%c,%mMi' | sort -u). For the racks, "
          "load lines of HOST /SWITCH: 'scontrol show hostnames' spells out a switch's nodes");
    }
  }
}

std::string checked_name(const std::string& text) {
  if (text.empty()) refuse("the name is missing or empty");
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

bool is_among(std::string_view text, const std::vector<std::string>& words) {
  const std::string lower = lower_case(text);
  return std::ranges::any_of(words, [&](const auto& word) { return lower_case(word) == lower; });
}

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, std::min(text.find('\n'), text.size()) + 1);
  text.remove_prefix(line.size());
  return line;
}

}  // namespace berth::inventory
