// Reads a whole file, or a pipe, into memory.
#ifndef CUTE_RUNTIME_FILE_H
#define CUTE_RUNTIME_FILE_H

#include "runtime/cutert.h"

typedef struct {
    char *bytes; // for the caller to free; NULL after a failure
    size_t length;
} FileContents;

CuteStatus file_read(FileContents *contents, const char *path);
// `name` is for messages.
CuteStatus file_read_descriptor(FileContents *contents, int descriptor, const char *name);

#endif
