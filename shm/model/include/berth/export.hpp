#pragma once

// Marks what libberth exports. Everything else in the library is hidden.
#define BERTH_API __attribute__((visibility("default")))

// The inline namespace of the C++ interface. Its structures may grow with each minor version, so a
// program that was compiled for another must find none of its symbols here.
#define BERTH_ABI v0_3
