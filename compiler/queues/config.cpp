// From files or text to a checked configuration, and the public face of one.

#include <berth/limits.hpp>
#include <berth/queues.hpp>

#include "names.hpp"
#include "queues/convert.hpp"
#include "queues/lint.hpp"
#include "queues/resolve.hpp"
#include "queues/xml.hpp"

#include <fmt/core.h>

#include <array>
#include <cerrno>
#include <fstream>
#include <system_error>

namespace berth::queues {
namespace {

Source source_of(const std::string& file, std::string_view text) {
  if (text.size() > limits::queue_file_bytes) {
    throw Error(ErrorCode::limit,
                fmt::format("{} is larger than {} bytes", quote(file), limits::queue_file_bytes));
  }
  return {file, without_byte_order_mark(text)};
}

Source file_source(const std::string& path, std::string (*read_text)(const std::string&)) {
  if (read_text != nullptr) return source_of(path, read_text(path));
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
  return source_of(path, text);
}

Config read_scheduler_xml(const Source& source, bool with_rules, const FileReader& read_file,
                          Findings& findings) {
  constexpr std::string_view expected =
      "expected a capacity-scheduler.xml (<configuration>) or a fair-scheduler.xml (<allocations>)";
  if (trim(source.text()).starts_with('{')) {
    return read_capacity_xml(read_properties_json(source, findings), with_rules, read_file,
                             findings);
  }
  if (source.text().find('<') == std::string_view::npos) {
    findings.fail(source.at(0), fmt::format("{}; rules alone have no queue tree", expected));
  }
  const XmlFile file = read_xml(source, findings);
  const std::string_view tag = file.root.tag;
  if (tag == "configuration") return read_capacity_xml(file, with_rules, read_file, findings);
  if (tag == "allocations") return read_fair_xml(file, with_rules, findings);
  findings.fail(file.origin(file.root), fmt::format("{}, but found {}", expected, quote(tag)));
}

}  // namespace

Chain read_rules(const Source& source, Findings& findings) {
  const std::string_view text = trim(source.text());
  if (!is_utf8(text) || text.find('\0') != std::string_view::npos) {
    findings.fail(source.at(0), "the rules are not UTF-8 text");
  }

  if (text.starts_with('<')) return read_fair_rules(read_xml(source, findings), findings);
  if (text.find_first_of("{[/") == 0) return read_json_rules(source, findings);
  if (text.starts_with("rule") || text.starts_with('#')) return read_block_rules(source, findings);
  return read_string_rules(source, findings);
}

Config read_config(const Source& config, const std::optional<Source>& rules,
                   const FileReader& read_file) {
  Findings findings;
  Config result = read_scheduler_xml(config, !rules, read_file, findings);
  if (!is_utf8(result.text.config)) {
    findings.fail({config.file()}, "a queue or a rule is not UTF-8 text");
  }
  if (rules) {
    if (trim(rules->text()).empty())
      findings.warn({rules->file()}, "it is empty: there are no rules");
    result.chain = read_rules(*rules, findings);
    result.text.rules = trim(rules->text());
  }
  lint(result, findings);
  if (findings.errors() > 0) throw QueueError(findings.sorted());
  result.warnings = findings.sorted();
  return result;
}

Config read_config(const QueueText& text) {
  const auto rules = text.rules ? std::optional(source_of("rules", *text.rules)) : std::nullopt;
  return read_config(
      source_of("config", text.config), rules, [](const std::string& path) -> Source {
        throw Error(
            ErrorCode::invalid_argument,
            fmt::format("{} is not opened from here: give its text as the rules", quote(path)));
      });
}

}  // namespace berth::queues

namespace berth::inline BERTH_ABI {
namespace {

std::string error_lines(const std::vector<QueueFinding>& findings) {
  std::string lines;
  for (const auto& finding : findings) {
    if (finding.error) lines += (lines.empty() ? "" : "\n") + to_string(finding);
  }
  return lines;
}

}  // namespace

std::string to_string(const QueueFinding& finding) {
  const std::string line = finding.line == 0 ? "" : fmt::format(":{}", finding.line);
  const std::string rule =
      finding.rule == 0 ? "" : fmt::format("rule {} '{}': ", finding.rule, finding.text);
  return fmt::format("{}{}: {}: {}{}", finding.file, line, finding.error ? "error" : "warning",
                     rule, finding.message);
}

std::string_view to_string(QueueStep::Outcome outcome) noexcept {
  switch (outcome) {
    case QueueStep::Outcome::bypassed:
      return "bypassed";
    case QueueStep::Outcome::did_not_match:
      return "did_not_match";
    case QueueStep::Outcome::set_default:
      return "set_default";
    case QueueStep::Outcome::fell_through:
      return "fell_through";
    case QueueStep::Outcome::fell_back:
      return "fell_back";
    case QueueStep::Outcome::chosen:
      return "chosen";
    case QueueStep::Outcome::rejected:
      break;
  }
  return "rejected";
}

QueueError::QueueError(std::vector<QueueFinding> findings, ErrorCode code)
    : Error(code, error_lines(findings)),
      findings_(std::make_shared<const std::vector<QueueFinding>>(std::move(findings))) {}

QueueRules::QueueRules(std::shared_ptr<const queues::Config> config) : config_(std::move(config)) {}

QueueRules QueueRules::read(const std::string& config_path, const std::string& rules_path,
                            std::string (*read_text)(const std::string&)) {
  const auto config = queues::file_source(config_path, read_text);
  const auto rules =
      rules_path.empty() ? std::nullopt : std::optional(queues::file_source(rules_path, read_text));
  const auto beside_config = [&](const std::string& path) {
    const std::string folder = config_path.substr(0, config_path.rfind('/') + 1);
    return queues::file_source(path.starts_with('/') ? path : folder + path, read_text);
  };
  return QueueRules(
      std::make_shared<queues::Config>(queues::read_config(config, rules, beside_config)));
}

QueueRules QueueRules::parse(const QueueText& text) {
  return QueueRules(std::make_shared<queues::Config>(queues::read_config(text)));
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
