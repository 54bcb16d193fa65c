#pragma once

// Marks what libberth exports. Everything else in the library is hidden.
#define BERTH_API __attribute__((visibility("default")))
