// What libFuzzer, or replay.c, calls. A target aborts when it finds a fault.
#ifndef CUTE_TEST_FUZZ_FUZZER_H
#define CUTE_TEST_FUZZ_FUZZER_H

#include <stddef.h>
#include <stdint.h>

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer names it
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#endif
