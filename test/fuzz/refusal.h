// What the targets that run the front end ask of an error.
#ifndef CUTE_TEST_FUZZ_REFUSAL_H
#define CUTE_TEST_FUZZ_REFUSAL_H

#include "support/diagnostic.h"

#include <stdlib.h>
#include <string.h>

// It can be printed in every style, and it does not blame the compiler.
static inline void check_refusal(const Context *ctx) {
    static const char internal[] = "internal error";
    char text[1 << 12];
    FILE *stream = fmemopen(text, sizeof text, "w");
    if (!stream)
        abort();
    diagnostic_print_as(stream, DIAGNOSTICS_COLOR, "fuzzer", &ctx->error);
    diagnostic_print_as(stream, DIAGNOSTICS_JSON, "fuzzer", &ctx->error);
    (void)fclose(stream);
    for (const Diagnostic *error = &ctx->error; error; error = error->next)
        if (strncmp(error->message, internal, strlen(internal)) == 0) {
            diagnostic_print(stderr, "fuzzer", error);
            abort();
        }
}

#endif
