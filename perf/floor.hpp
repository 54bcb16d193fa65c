#pragma once

// Marks a bare loop that Berth is measured against. The compiler vectorises it, for the widest
// instruction set present.
#ifdef __x86_64__
#define FLOOR_LOOP [[gnu::target_clones("avx512f", "avx2", "default")]]
#else
#define FLOOR_LOOP
#endif
