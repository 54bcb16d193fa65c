#pragma once

#include "tree.hpp"

namespace berth::constraint {

// For a tree from parse_expression, its canonical text, which parses back to the same meaning:
// "AND(notin,node,zk:in,rack,all/web)". What expressions cannot say is printed for people:
// "cores>8", "!legacy", "free cpu >= 2".
std::string to_text(const Tree& tree);
std::string to_text(const Term& term);

// A tag term's target: "zk", "all/web", "app-id/a1/db".
std::string target_text(const Term& term);

// "[app=web,version in (v1,v2),!canary]"
std::string bracketed_text(const std::vector<Requirement>& requirements);

}  // namespace berth::constraint
