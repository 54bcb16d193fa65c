#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <sstream>

#include "builder.hpp"
#include "document.hpp"

namespace berth::document {
namespace {

std::size_t line_of(const YAML::Mark& mark) {
  return static_cast<std::size_t>(std::max(mark.line, 0)) + 1;
}

class Events final : public YAML::EventHandler {
 public:
  explicit Events(Builder& builder) : builder_(builder) {}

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
    // Without quotes, the selector `!legacy` is an empty value with a tag.
    if (tag.size() > 1 && tag.starts_with('!')) {
      refuse_line(line_of(mark), "YAML reads " + shown(tag) + " as a tag: put the value in quotes");
    }
    const bool quoted = tag == "!" || tag == "tag:yaml.org,2002:str";
    builder_.scalar(quoted ? Value::Kind::string : Value::Kind::plain, line_of(mark), text, anchor);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    builder_.open(Value::Kind::list, line_of(mark), anchor);
  }
  void OnSequenceEnd() override { builder_.close(); }

  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    builder_.open(Value::Kind::map, line_of(mark), anchor);
  }
  void OnMapEnd() override { builder_.close(); }

 private:
  Builder& builder_;
  int document_start_ = -1;
};

}  // namespace

void read_yaml(std::string_view text, const Receiver& receiver) {
  // yaml-cpp lets a quote that is never closed swallow the rest of a file that ends in a line
  // break. A closing comment makes it notice.
  std::istringstream stream(std::string(text) + (text.ends_with('\n') ? "#" : ""));
  Builder builder(receiver, text.size());
  Events events(builder);
  try {
    for (YAML::Parser parser(stream); parser.HandleNextDocument(events);) {
    }
  } catch (const YAML::Exception& error) {
    const bool unclosed = error.msg == YAML::ErrorMsg::EOF_IN_SCALAR;
    refuse_line(line_of(error.mark),
                "not valid YAML: " + (unclosed ? "a quote above is never closed" : error.msg),
                ErrorCode::syntax);
  }
}

}  // namespace berth::document
