// Builds the calling thread's error message, which cute_last_error returns.
#ifndef CUTE_RUNTIME_ERROR_H
#define CUTE_RUNTIME_ERROR_H

#include "runtime/cutert.h"

#include <stdarg.h>

void error_begin(const char *format, ...) __attribute__((format(printf, 1, 2)));
void error_append(const char *format, ...) __attribute__((format(printf, 1, 2)));
void error_append_list(const char *format, va_list arguments) __attribute__((format(printf, 1, 0)));
// Puts "prefix: " before the message.
void error_prefix(const char *prefix);

// Sets the message, and is `status`.
#define FAILURE(status, ...) (error_begin(__VA_ARGS__), (status))

// Returns from the calling function if `call` fails.
#define TRY(call)                       \
    do {                                \
        CuteStatus try_status = (call); \
        if (try_status != CUTE_OK)      \
            return try_status;          \
    } while (0)

#endif
