// Reads files or text into a checked configuration, and shows that as QueueRules.

#include <berth/limits.hpp>

#include "names.hpp"
#include "queues/readers.hpp"

#include <fmt/core.h>

#include <cerrno>
#include <fstream>
#include <system_error>

namespace berth::queues {
namespace {

Source source_of(const std::string& file, std::string_view text) {
  if (text.size() <= limits::queue_file_bytes) return {file, without_byte_order_mark(text)};
  throw Error(ErrorCode::limit,
              fmt::format("{} is larger than {} bytes", quote(file), limits::queue_file_bytes));
}

std::string file_text(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string text;
  std::array<char, 1 << 14> block{};
  while (file && text.size() <= limits::queue_file_bytes) {
    file.read(block.data(), block.size());
    text.append(block.data(), static_cast<std::size_t>(file.gcount()));
  }
  if (file.fail() && !file.eof()) {
    const int cause = errno;
    throw Error(
        cause == ENOENT ? ErrorCode::not_found : ErrorCode::system,
        fmt::format("cannot read {}: {}", quote(path), std::system_category().message(cause)));
  }
  return text;
}

Config read_scheduler_xml(const Source& source, bool with_rules, const Files& files,
                          Findings& findings) {
  constexpr std::string_view expected =
      "expected a capacity-scheduler.xml (<configuration>) or a fair-scheduler.xml (<allocations>)";
  refuse_fence(source, findings);
  if (trim(source.text()).find_first_of("{[/") == 0) {
    return read_capacity_xml(read_properties_json(source, findings), with_rules, files, findings);
  }
  if (source.text().find('<') == std::string_view::npos) {
    findings.fail(source.at(0), fmt::format("{}; rules alone have no queue tree", expected));
  }
  const XmlFile file = read_xml(source, findings);
  const std::string_view tag = file.root.tag;
  if (tag == "configuration") return read_capacity_xml(file, with_rules, files, findings);
  if (tag == "allocations") return read_fair_xml(file, with_rules, findings);
  findings.fail(file.origin(file.root), fmt::format("{}, but found {}", expected, quote(tag)));
}

// `rules` replace those that `config` has or names.
Config read_sources(const Source& config, const std::optional<Source>& rules, const Files& files,
                    Findings findings) {
  Config result = read_scheduler_xml(config, !rules, files, findings);
  // JSON and the environment can hold characters that the stored XML could not.
  try {
    document::read_xml(result.text.config);
  } catch (const document::XmlError&) {
    findings.fail({config.file()},
                  "a queue or a rule is not UTF-8 text, or has a control character");
  }
  if (rules) replace_rules(result, *rules, findings);
  lint(result, findings);
  if (findings.errors() > 0) throw QueueError(findings.sorted());
  result.warnings = findings.sorted();
  return result;
}

std::string error_lines(const std::vector<QueueFinding>& findings) {
  std::string lines;
  for (const auto& finding : findings) {
    if (finding.error) lines += (lines.empty() ? "" : "\n") + to_string(finding);
  }
  return lines;
}

}  // namespace

Source Files::open(const std::string& path) const {
  if (!read) refuse(quote(path) + " is not opened from here: give its text as the rules");
  return source_of(path, read(path));
}

XmlFile read_xml(const Source& source, Findings& findings) {
  try {
    return {.name = source.file(), .root = document::read_xml(source.text())};
  } catch (const document::XmlError& error) {
    findings.fail({source.file(), source.line(0) + error.line - 1}, error.what(), error.code());
  }
}

Source XmlFile::text(const Element& element) const {
  Source text(name);
  for (const Element::Text& piece : element.texts) text.append(piece.text, piece.line);
  return text;
}

void refuse_fence(const Source& source, Findings& findings) {
  const std::string_view text = trim(source.text());
  // In XML, JSON and blocks, a later fence can only be in a comment.
  const bool has_comments = text.find_first_of("<{[/#") == 0 || text.starts_with("rule");
  if (text.starts_with("```") || (!has_comments && text.find("\n```") != std::string_view::npos)) {
    findings.fail(source.at(source.text().find("```")),
                  "this is a Markdown code fence: keep only the text between the ``` lines");
  }
}

Chain read_rules(const Source& source, Findings& findings) {
  const std::string_view text = trim(source.text());
  if (!is_utf8(text) || text.find('\0') != std::string_view::npos) {
    findings.fail(source.at(0), "the rules are not UTF-8 text");
  }

  refuse_fence(source, findings);
  if (text.starts_with('<')) return read_fair_rules(read_xml(source, findings), findings);
  if (text.find_first_of("{[/") == 0) return read_json_rules(source, findings);
  if (text.starts_with("rule") || text.starts_with('#')) return read_block_rules(source, findings);
  return read_string_rules(source, findings);
}

void replace_rules(Config& config, const Source& rules, Findings& findings) {
  const std::size_t errors = findings.errors();
  config.chain = read_rules(rules, findings);
  config.text.rules = trim(rules.text());
  if (config.chain.rules.empty() && findings.errors() == errors &&
      config.text.rules->find_first_of("{/") != 0) {
    findings.error_unless_stored({rules.file()},
                                 R"(it is empty: to have no rules, write {"rules": []})");
  }
}

Config read_config(const QueueText& text, Provenance provenance) {
  const auto rules = text.rules ? std::optional(source_of("rules", *text.rules)) : std::nullopt;
  return read_sources(source_of("config", text.config), rules, {}, Findings(provenance));
}

Config read_config_to_store(const QueueText& text) {
  Config config = read_config(text, Provenance::stored);
  // Release 0.1 escaped some characters differently, so the XML is written again to be compared.
  const bool is_stored = config.text.rules == text.rules && text.config.starts_with('<') &&
                         config.text.config == to_xml(document::read_xml(text.config));
  if (is_stored && text.config == config.text.config) return config;
  try {
    return read_config(text, Provenance::user);
  } catch (const QueueError&) {
    if (!is_stored) throw;
    return config;
  }
}

}  // namespace berth::queues

namespace berth::inline BERTH_ABI {

std::string to_string(const QueueFinding& finding) {
  const std::string line = finding.line == 0 ? "" : fmt::format(":{}", finding.line);
  const std::string rule =
      finding.rule == 0 ? "" : fmt::format("rule {} '{}': ", finding.rule, finding.text);
  return fmt::format("{}{}: {}: {}{}", finding.file, line, finding.error ? "error" : "warning",
                     rule, finding.message);
}

std::string_view to_string(QueueStep::Outcome outcome) noexcept {
  constexpr std::array names{"bypassed",  "did_not_match", "set_default", "fell_through",
                             "fell_back", "chosen",        "rejected"};
  return names[std::min(static_cast<std::size_t>(outcome), names.size() - 1)];
}

QueueError::QueueError(std::vector<QueueFinding> findings, ErrorCode code)
    : Error(code, queues::error_lines(findings)),
      findings_(std::make_shared<const std::vector<QueueFinding>>(std::move(findings))) {}

QueueRules::QueueRules(std::shared_ptr<const queues::Config> config) : config_(std::move(config)) {}

QueueRules QueueRules::read(const std::string& config_path, const std::string& rules_path,
                            const FileReader& reader) {
  const queues::Files files{reader ? reader : queues::file_text, reader != nullptr};
  const auto config = files.open(config_path);
  const auto rules = rules_path.empty() ? std::nullopt : std::optional(files.open(rules_path));
  return QueueRules(std::make_shared<queues::Config>(
      queues::read_sources(config, rules, files, queues::Findings())));
}

QueueRules QueueRules::parse(const QueueText& text) {
  return QueueRules(
      std::make_shared<queues::Config>(queues::read_config(text, queues::Provenance::user)));
}

const std::vector<QueueFinding>& QueueRules::warnings() const noexcept {
  return config_->warnings;
}

std::size_t QueueRules::rule_count() const noexcept {
  return config_->chain.rules.size();
}

std::size_t QueueRules::queue_count() const noexcept {
  return config_->tree.queues().size();
}

const QueueText& QueueRules::text() const noexcept {
  return config_->text;
}

QueueResolution QueueRules::resolve(const Application& application) const {
  return queues::resolve(*config_, application, queues::Trace::on);
}

QueueConversion QueueRules::convert() const {
  return queues::convert(*config_);
}

}  // namespace berth::inline BERTH_ABI
