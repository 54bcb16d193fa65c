#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <sstream>
#include <vector>

#include "builder.hpp"
#include "document.hpp"

namespace berth::document {
namespace {

std::size_t line_of(const YAML::Mark& mark) {
  return static_cast<std::size_t>(std::max(mark.line, 0)) + 1;
}

std::vector<std::size_t> lines_indented_with_tabs(std::string_view text) {
  std::vector<std::size_t> lines;
  std::size_t line = 1;
  bool indenting = true;
  for (const char character : text) {
    if (character == '\t' && indenting) lines.push_back(line);
    if (character == '\n') ++line;
    indenting = character == '\n' || (indenting && character == ' ');
  }
  return lines;
}

class YamlEvents final : public YAML::EventHandler {
 public:
  YamlEvents(Builder& builder, std::string_view text)
      : builder_(builder), tab_lines_(lines_indented_with_tabs(text)) {}

  // YAML forbids tabs as indentation outside brackets. yaml-cpp would often just nest them wrongly.
  void check_indentation(const YAML::Mark& mark) const {
    if (open_brackets_ == 0 && std::ranges::binary_search(tab_lines_, line_of(mark))) {
      refuse_line(line_of(mark), "not valid YAML: indent with spaces, not tabs", ErrorCode::syntax);
    }
  }

  void OnDocumentStart(const YAML::Mark& mark) override {
    // At a stray ',' yaml-cpp yields empty documents for ever.
    if (mark.pos == document_start_) {
      refuse_line(line_of(mark), "not valid YAML: unexpected character", ErrorCode::syntax);
    }
    document_start_ = mark.pos;
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    builder_.scalar(Value::Kind::null, line_of(mark), {}, anchor);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    builder_.alias(line_of(mark), anchor);
  }
  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& text) override {
    check_indentation(mark);
    // Without quotes, the selector `!legacy` is an empty value with a tag.
    if (tag.size() > 1 && tag.starts_with('!')) {
      refuse_line(line_of(mark), "YAML reads " + quote(tag) + " as a tag: put the value in quotes");
    }
    const bool quoted = tag == "!" || tag == "tag:yaml.org,2002:str";
    builder_.scalar(quoted ? Value::Kind::string : Value::Kind::plain, line_of(mark), text, anchor);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value style) override {
    open(Value::Kind::list, mark, anchor, style);
  }
  void OnSequenceEnd() override { close(); }

  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value style) override {
    open(Value::Kind::map, mark, anchor, style);
  }
  void OnMapEnd() override { close(); }

 private:
  void open(Value::Kind kind, const YAML::Mark& mark, YAML::anchor_t anchor,
            YAML::EmitterStyle::value style) {
    if (open_brackets_ > 0 || style == YAML::EmitterStyle::Flow) ++open_brackets_;
    check_indentation(mark);
    builder_.open(kind, line_of(mark), anchor);
  }

  void close() {
    if (open_brackets_ > 0) --open_brackets_;
    builder_.close();
  }

  Builder& builder_;
  std::vector<std::size_t> tab_lines_;
  std::size_t open_brackets_ = 0;
  int document_start_ = -1;
};

}  // namespace

void read_yaml(std::string_view text, const Receiver& receiver) {
  // yaml-cpp lets a quote that is never closed swallow the rest of a file that ends in a line
  // break. A closing comment makes it notice.
  std::istringstream stream(std::string(text) + (text.ends_with('\n') ? "#" : ""));
  Builder builder(receiver, text.size());
  YamlEvents events(builder, text);
  try {
    for (YAML::Parser parser(stream); parser.HandleNextDocument(events);) {
    }
  } catch (const YAML::Exception& error) {
    events.check_indentation(error.mark);
    const bool unclosed = error.msg == YAML::ErrorMsg::EOF_IN_SCALAR;
    refuse_line(line_of(error.mark),
                "not valid YAML: " + (unclosed ? "a quote above is never closed" : error.msg),
                ErrorCode::syntax);
  }
}

}  // namespace berth::document
