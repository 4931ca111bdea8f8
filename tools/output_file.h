// Writes a program's output file whole or not at all.
#ifndef CUTE_TOOLS_OUTPUT_FILE_H
#define CUTE_TOOLS_OUTPUT_FILE_H

#include "support/context.h"

// Replaces the file at `path`, keeping its permissions and any symbolic link to it. If that fails,
// so does this call, and the old file is untouched. "-" is standard output.
void write_output_file(Context *ctx, const char *path, const void *bytes, size_t length);

#endif
