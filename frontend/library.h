// The files of frontend/library/, which the build embeds.
#ifndef CUTE_FRONTEND_LIBRARY_H
#define CUTE_FRONTEND_LIBRARY_H

typedef struct {
    const char *name, *text;
} LibraryFile;

extern const LibraryFile library_files[]; // ends with a zeroed entry

#endif
