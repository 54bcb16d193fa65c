// What Berth is measured against: the walk, and the floor that bare vector loops set.

#include <benchmark/benchmark.h>

#include <climits>
#include <cstdint>
#include <memory>

#include "cluster.hpp"
#include "floor.hpp"
#include "sizes.hpp"
#include "walk.hpp"

namespace berth::perf {
namespace {

using Expression = Walk::Expression;
using Kind = Expression::Kind;
using Words = std::vector<std::uint64_t>;

// ---- The walk

Expression notin_tree(const std::vector<Walk::Id>& tags) {
  return {.tag = tags[0]};
}

Expression cardinality_tree(const std::vector<Walk::Id>& tags) {
  return {.tag = tags[0], .max = 1};
}

Expression mixed_tree(const std::vector<Walk::Id>& tags) {
  const Expression either{
      .kind = Kind::any_of,
      .children = {{.tag = tags[2], .min = 1, .max = INT_MAX},
                   {.kind = Kind::in_rack, .tag = tags[3], .min = 1, .max = INT_MAX}}};
  return {
      .kind = Kind::all_of,
      .children = {{.tag = tags[0]}, {.kind = Kind::in_rack, .tag = tags[1], .max = 12}, either}};
}

void walk(benchmark::State& state, Expression (*tree)(const std::vector<Walk::Id>&)) {
  Walk& books = walk_of(nodes_of(state));
  std::vector<Expression> trees(tag_count);
  for (std::size_t i = 0; i < tag_count; ++i) {
    const auto tag = [&](std::size_t nth) { return books.tag_id(tag_name(first_tag(i) + nth)); };
    trees[i] = tree({tag(0), tag(1), tag(2), tag(3)});
  }
  Words bits;
  std::size_t turn = 0;
  for ([[maybe_unused]] auto _ : state) {
    books.query(trees[turn++ % trees.size()], bits);
    benchmark::DoNotOptimize(bits.data());
  }
}
BENCHMARK_CAPTURE(walk, notin, notin_tree)->Apply(every_size);
BENCHMARK_CAPTURE(walk, cardinality, cardinality_tree)->Apply(main_size);
BENCHMARK_CAPTURE(walk, mixed, mixed_tree)->Apply(every_size);

void walk_allocate_release(benchmark::State& state) {
  Walk& books = walk_of(nodes_of(state));
  Churn churn(nodes_of(state), "w", books);
  for ([[maybe_unused]] auto _ : state) churn.step();
}
BENCHMARK(walk_allocate_release)->Apply(main_size);

// ---- The floor

FLOOR_LOOP void one_bitmap(std::uint64_t* __restrict out, const std::uint64_t* a,
                           std::size_t words) {
  for (std::size_t i = 0; i < words; ++i) out[i] = ~a[i];
}

FLOOR_LOOP void four_bitmaps(std::uint64_t* __restrict out, const std::uint64_t* a,
                             const std::uint64_t* b, const std::uint64_t* c, const std::uint64_t* d,
                             std::size_t words) {
  for (std::size_t i = 0; i < words; ++i) out[i] = ~a[i] & b[i] & (c[i] | d[i]);
}

FLOOR_LOOP std::int64_t count_fitting(const std::int64_t* cpu, const std::int64_t* memory,
                                      std::int64_t need, std::size_t nodes) {
  std::int64_t fitting = 0;
  for (std::size_t i = 0; i < nodes; ++i)
    fitting += (cpu[i] >= need ? 1 : 0) & (memory[i] >= need ? 1 : 0);
  return fitting;
}

// One array for each tag, rotated as the queries' tags are.
void floor_bitmaps(benchmark::State& state, bool four) {
  const std::size_t words = (nodes_of(state) + 511) / 512 * 8;
  Words memory(((tag_count + 1) * words) + 8, 0x5555);
  void* start = memory.data();
  std::size_t space = memory.size() * sizeof(std::uint64_t);
  auto* out = static_cast<std::uint64_t*>(std::align(64, 1, start, space));
  const auto column = [&](std::size_t tag) { return out + ((1 + (tag % tag_count)) * words); };
  std::size_t turn = 0;
  for ([[maybe_unused]] auto _ : state) {
    const std::size_t tag = first_tag(turn++ % tag_count);
    if (four) {
      four_bitmaps(out, column(tag), column(tag + 1), column(tag + 2), column(tag + 3), words);
    } else {
      one_bitmap(out, column(tag), words);
    }
    benchmark::DoNotOptimize(out);
  }
}
BENCHMARK_CAPTURE(floor_bitmaps, one, false)->Apply(every_size);
BENCHMARK_CAPTURE(floor_bitmaps, four, true)->Apply(every_size);

void floor_resources(benchmark::State& state) {
  const std::vector<std::int64_t> cpu(nodes_of(state), 3);
  const std::vector<std::int64_t> memory(nodes_of(state), 4);
  std::int64_t need = 0;
  for ([[maybe_unused]] auto _ : state) {
    benchmark::DoNotOptimize(count_fitting(cpu.data(), memory.data(), ++need % 8, cpu.size()));
  }
}
BENCHMARK(floor_resources)->Apply(main_size);

}  // namespace
}  // namespace berth::perf
