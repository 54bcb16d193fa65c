#include <doctest/doctest.h>

#include <random>
#include <thread>

#include "common.hpp"
