#pragma once

// Random requests and histories, from a vocabulary so small that they often concern each other.

#include <cstddef>
#include <iterator>
#include <random>
#include <string>
#include <vector>

#include "mirror.hpp"

namespace berth::test {

struct Vocabulary {
  int nodes = 12;
  int racks = 4;
  int shelves = 5;  // domains of the level `shelf`; `zone` has three
  std::vector<std::string> tags = {"a", "b", "c"};
  std::vector<int> bounds = {0, 1, 1, 2, 2, 3, 5};
  int rarity = 6;           // one request in this many has each of the less usual fields
  bool has_labels = false;  // on containers, with selectors of them as targets
  bool has_taints = false;  // and tolerations, and every option of a spread
};

class Generator {
 public:
  Generator(Mirror& mirror, unsigned seed, Vocabulary words)
      : mirror_(mirror), random_(seed), words_(std::move(words)) {}

  int below(std::size_t end) { return static_cast<int>(random_() % end); }
  bool one_in(int chances) { return below(chances) == 0; }
  template <class Items>
  auto pick(const Items& items) {
    return *std::next(items.begin(), below(items.size()));
  }

  reference::Node node();
  reference::Expression expression(int depth = 2);
  reference::Target target();
  reference::Request request();
  // A whole one has no rounding in it.
  reference::Score score(bool whole, int depth = 3);
  // With no constraint of its own.
  reference::Container container(const std::string& node);
  // The name of one that exists.
  std::string some_node() { return pick(mirror_.model().nodes).first; }

  // Adds the vocabulary's nodes, so that racks are joined in no order.
  void add_nodes();
  // Makes one change of any kind.
  void change();

 private:
  std::string numbered(const char* prefix, int end) { return prefix + std::to_string(below(end)); }
  reference::Names some_of(const std::vector<std::string>& names);
  std::string scope();
  reference::Expression count_term();
  reference::Expression attribute_term();
  reference::Requirement requirement();
  reference::Requirement container_requirement();
  reference::Score score_input(bool whole);
  void add_taint_options(reference::Request& request);
  void change_policy();

  Mirror& mirror_;
  std::mt19937 random_;
  Vocabulary words_;
};

}  // namespace berth::test
