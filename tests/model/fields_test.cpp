#include "fields.hpp"

#include <doctest/doctest.h>

namespace berth::test {
namespace {

struct Complete {
  std::optional<int> first;
  std::vector<std::string> second;
};
struct Grown {
  std::optional<int> first;
  std::vector<std::string> second;
  Grant forgotten;
};

}  // namespace
}  // namespace berth::test

namespace berth {
BERTH_FIELDS(test::Complete, BERTH_FIELD(first, .part = part::key),
             BERTH_FIELD(second, .name = "2nd"));
template <>
inline constexpr auto field_table<test::Grown> = field_table<test::Complete>;
}  // namespace berth

namespace berth::test {

TEST_CASE("a member without a row is noticed, which is what fails the build") {
  CHECK(has_every_row<Complete>());
  CHECK(!has_every_row<Grown>());
}

TEST_CASE("a loop visits the fields of the parts that it names, by their names") {
  Complete record{.first = 1, .second = {"x"}};
  std::string names;
  const auto note = [&](const Field& field, const auto&) { names.append(field.name) += ' '; };
  for_each_field(note, record);
  for_each_field<part::value>(note, record);
  CHECK(names == "first 2nd 2nd ");
}

}  // namespace berth::test
