#pragma once

// Writes metrics in Prometheus' text format.

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "histogram.hpp"
#include "text.hpp"

namespace berth::tools {

class PrometheusWriter {
 public:
  using Label = std::pair<std::string_view, std::string_view>;
  using Labels = std::vector<Label>;

  // Every metric's name opens with `prefix`, and every sample has the `common` labels.
  explicit PrometheusWriter(std::string prefix, const Labels& common = {})
      : prefix_(std::move(prefix)), common_(with_labels("", common)) {}

  // Each of these starts a metric, which the samples after it belong to.
  PrometheusWriter& gauge(std::string_view name, std::string_view help) {
    return start(name, "gauge", help);
  }
  PrometheusWriter& counter(std::string_view name, std::string_view help) {
    return start(fmt::format("{}_total", name), "counter", help);
  }
  PrometheusWriter& histogram(std::string_view name, std::string_view help) {
    return start(name, "histogram", help);
  }

  template <class Number>
  PrometheusWriter& sample(const Number& value, const Labels& labels = {}) {
    return line("", with_labels(common_, labels), +value);  // The + reads an atomic or a bool.
  }

  PrometheusWriter& sample(const Histogram& times, const Labels& labels) {
    using Seconds = std::chrono::duration<double>;
    const std::string own = with_labels(common_, labels);
    for (const double bound :
         {0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1.0, 5.0}) {
      line("_bucket", with_labels(own, {{"le", fmt::format("{}", bound)}}),
           times.count(std::chrono::round<Histogram::Duration>(Seconds(bound))));
    }
    const std::uint64_t count = times.count();
    line("_bucket", with_labels(own, {{"le", "+Inf"}}), count);
    line("_sum", own, Seconds(times.total()).count());
    return line("_count", own, count);
  }

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  // A name that only looks escaped must not share a series with the one that it looks like.
  static std::string escaped(std::string value) {
    for (auto at = value.find("\\x"); at != std::string::npos; at = value.find("\\x", at + 1))
      value.insert(at + 1, "x5c");
    std::string text;
    for (const char character : printable(value)) {
      if (character == '"' || character == '\\') text += '\\';
      text += character;
    }
    return text;
  }

  static std::string with_labels(std::string list, const Labels& more) {
    for (const auto& [name, value] : more)
      list +=
          fmt::format("{}{}=\"{}\"", list.empty() ? "" : ",", name, escaped(std::string(value)));
    return list;
  }

  PrometheusWriter& start(std::string_view name, std::string_view type, std::string_view help) {
    name_ = fmt::format("{}{}", prefix_, name);
    text_ += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name_, help, type);
    return *this;
  }

  PrometheusWriter& line(std::string_view suffix, const std::string& labels, auto value) {
    text_ +=
        fmt::format("{}{}{} {}\n", name_, suffix, labels.empty() ? "" : '{' + labels + '}', value);
    return *this;
  }

  std::string prefix_;
  std::string common_;
  std::string name_;
  std::string text_;
};

}  // namespace berth::tools
