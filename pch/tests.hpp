// Precompiled for the tests, in a build with -Dunity=off.

#include <doctest/doctest.h>

#include <random>
#include <thread>

#include "common.hpp"
