#include <doctest/doctest.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "kube/devices/allocator.hpp"

namespace berth::test::cel_test {
namespace {

const kube::Device gpu{.driver = "gpu.example.com",
                       .attributes = {{"gpu.example.com/fast", true},
                                      {"gpu.example.com/index", std::int64_t{3}},
                                      {"gpu.example.com/model", std::string("Big A100")},
                                      {"gpu.example.com/version", kube::SemanticVersion{"5.10.1"}},
                                      {"pci.example.com/root", std::string("pci0")}},
                       .capacity = {{"gpu.example.com/memory", Quantity("40Gi")}}};

// In the text, `a` has the driver's attributes and `c` its capacity.
std::string answer(const std::string& text) {
  kube::DeviceSelector selector(
      "cel.bind(a, device.attributes['gpu.example.com'], "
      "cel.bind(c, device.capacity['gpu.example.com'], " +
      text + "))");
  if (!selector.unknown().empty()) return "unknown: " + selector.unknown();
  const kube::Verdict verdict = selector.verdict_on(gpu);
  const std::vector<std::string> names{"no", "yes", "error: ", "unknown: "};
  return names.at(static_cast<std::size_t>(verdict.answer)) + verdict.cause;
}

void expect(const std::string& start, const std::vector<std::string>& texts) {
  for (const std::string& text : texts) {
    const std::string seen = answer(text);
    CHECK_MESSAGE(seen.starts_with(start), text.substr(0, 100), " gave ", seen);
  }
}

void expect_unknown(const std::string& text, const std::string& cause) {
  const std::string seen = answer(text);
  CHECK_MESSAGE((seen.starts_with("unknown") && seen.find(cause) != std::string::npos), seen);
}

std::string repeated(const std::string& text, std::size_t times) {
  std::string all;
  while (times-- > 0) all += text;
  return all;
}

TEST_CASE("a selector reads a device's driver, attributes and capacity") {
  expect("yes", {"device.driver == \"gpu.example.com\"", "a.fast", "a['index'] == 3",
                 "device.attributes['pci.example.com'].root == 'pci0'", "has(a.model)",
                 "'index' in a", "'pci.example.com' in device.attributes", "a.index in [1, 3,]",
                 "a.?index.orValue(0) == 3", "a.?size.orValue(true)", "has(c.memory)"});
  expect("no", {"has(a.root)", "has(device.attributes['other'].index)", "'memory' in a", "3 in a",
                "'pci' in device.attributes", "a.index in []", "a.index in ['3']"});
}

TEST_CASE("operators bind as in CEL") {
  expect("yes", {"true || false && false", "!a.fast == false", "-4 < a.index", "a.index <= 3",
                 "a.index >= 3", "'B' < 'a'", "false ? false : true ? true : false",
                 "// why\n a.fast // so\n && // and\n 1 in [ // one\n 1] // end\n",
                 "cel.bind(a, a.index, a == 3) && a.fast"});
  expect("no", {"(true || false) && false", "a.index < 3", "a.index > 3", "!!false"});
}

TEST_CASE("an error remains unless another operand decides") {
  expect("error: no such key: size",
         {"a.size == 1", "!a.size", "a.size || false", "true && a.size", "a.size || a.other",
          "a.size ? true : true", "device.attributes['other'].size != 1", "has(a.size.more)"});
  expect("yes", {"a.size || true", "true || a.size", "a.index || true", "true ? true : a.size",
                 "cel.bind(x, a.size, true)"});
  expect("no", {"a.size && false", "false && a.size"});
}

TEST_CASE("values of two types are unequal, and have no order") {
  expect("no", {"a.index == '3'", "a.fast == 1", "'5.10.1' == a.version"});
  expect("yes", {"a.index != '3'", "a.version != '5.10.1'"});
  expect("error", {"a.index", "a.index < '4'", "a.version == '5.10.1'", "a.index.matches('3')",
                   "a.version < semver('6.0.0')", "a.model.isLessThan(semver('6.0.0'))"});
}

TEST_CASE("strings have their functions, and a pattern matches anywhere") {
  expect("yes", {"a.model.matches('[AH]100')", "a.model.matches(r'A\\d+$')",
                 "a.model.matches('A\\\\d+$')", "a.model.lowerAscii() == 'big a100'",
                 "a.model.startsWith('Big')", "a.model.endsWith('00')", "a.model.contains('g A')",
                 "'\\'//' == \"'//\"", "' a' != 'a'"});
  expect("no", {"a.model.matches('^A100')", "a.model.startsWith('A')", "a.model.contains('a')"});
}

TEST_CASE("quantities compare by their amounts") {
  expect("yes", {"c.memory == quantity('40960Mi')", "c.memory.isGreaterThan(quantity('40G'))",
                 "c.memory.compareTo(quantity('1Ti')) == -1", "c.memory.compareTo(c.memory) == 0"});
  expect("no", {"c.memory.isGreaterThan(c.memory)", "c.memory.isLessThan(c.memory)"});
}

TEST_CASE("versions are ordered as semver.org says") {
  const std::vector<std::string> rising{"1.0.0-2",       "1.0.0-10",      "1.0.0-alpha",
                                        "1.0.0-alpha.1", "1.0.0-alpha.b", "1.0.0-b",
                                        "1.0.0",         "1.9.0",         "1.10.0"};
  for (std::size_t i = 1; i < rising.size(); ++i)
    expect("yes", {"semver('" + rising[i] + "').compareTo(semver('" + rising[i - 1] + "')) == 1"});
  expect("yes", {"a.version == semver('5.10.1+build.7')",
                 "a.version.major() == 5 && a.version.minor() == 10 && a.version.patch() == 1"});
  expect("error", {"semver('5.10') == a.version", "semver('05.1.0') == a.version",
                   "semver('v5.1.0') == a.version", "semver('5.1.0-') == a.version"});
}

TEST_CASE("what Berth does not know is named, and no operand passes over it") {
  expect_unknown("true || a.model.split(' ') == 1", "'.split'");
  expect_unknown("device.allowMultipleAllocations", "device.allowMultipleAllocations");
  expect_unknown("a.index + 1 == 4", "'+'");
  expect_unknown("a.index < 3.5", "fraction");
  expect_unknown("a.index == 3u", "'3u'");
  expect_unknown("a.model == '\\x41'", "escape");
  expect_unknown("c.memory.isGreaterThan(quantity('-1')) || true", "-1");
  expect("unknown", {"a == a", "a.model.matches(a.model)", "a.model.matches('(')", "'a", "has(a)",
                     "semver('5.1', true) == a.version", "a.index == 9223372036854775808",
                     "'''a''' == 'a'", "null == null", "[1].exists(x, x == 1)"});
}

TEST_CASE("size, depth and cost have limits") {
  expect("yes", {repeated("false || ", 1000) + "true", repeated("a.fast && ", 1000) + "true",
                 repeated("(", 90) + "true" + repeated(")", 90)});
  expect_unknown(repeated("false || ", 1200) + "true", "10240 bytes");
  for (const char* link : {"(", "!", "has(", "quantity(", "true ? true : ", "a["})
    expect_unknown(repeated(link, 200), "100 levels");
  expect_unknown("a.model" + repeated(".lowerAscii()", 200), "100 levels");
  expect_unknown(repeated("a.model.matches('x{900}') || ", 12) + "true", "10000 instructions");
  expect_unknown("'" + repeated("y", 5000) + "'.matches('x{900}')", "1000000 steps");
}

TEST_CASE("a selector is compiled once, and run once for each distinct device") {
  kube::SelectorCache cache;
  const auto selector = selector_for("device.driver == 'other'", cache);
  CHECK(selector_for("device.driver == 'other'", cache) == selector);
  CHECK(selector->verdict_on(gpu).answer == kube::Verdict::Answer::no);
  // Only a run could tell this one from the first.
  kube::Device other{.driver = "other", .fingerprint = gpu.fingerprint};
  CHECK(selector->verdict_on(other).answer == kube::Verdict::Answer::no);
  ++other.fingerprint;
  CHECK(selector->verdict_on(other).answer == kube::Verdict::Answer::yes);
}

}  // namespace
}  // namespace berth::test::cel_test
