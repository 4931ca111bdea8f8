// Keeps one message for each thread, in a fixed buffer so that failing needs no memory.
#include "runtime/error.h"

#include <stdio.h>
#include <string.h>

static _Thread_local char message[8192];

const char *cute_last_error(void) {
    return message;
}

void error_append_list(const char *format, va_list arguments) {
    size_t length = strlen(message);
    (void)vsnprintf(message + length, sizeof message - length, format, arguments);
}

void error_begin(const char *format, ...) {
    message[0] = '\0';
    va_list arguments;
    va_start(arguments, format);
    error_append_list(format, arguments);
    va_end(arguments);
}

void error_append(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    error_append_list(format, arguments);
    va_end(arguments);
}

void error_prefix(const char *prefix) {
    char rest[sizeof message];
    memcpy(rest, message, sizeof message);
    error_begin("%s: %s", prefix, rest);
}
