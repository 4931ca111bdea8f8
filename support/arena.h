// A pool of zeroed memory that is dropped all at once.
#ifndef CUTE_SUPPORT_ARENA_H
#define CUTE_SUPPORT_ARENA_H

#include <stddef.h>

typedef struct ArenaChunk ArenaChunk;

// A zeroed Arena is empty and ready.
typedef struct {
    ArenaChunk *chunks;
    char *next;
    size_t left;
    size_t reserved; // bytes taken from the system
} Arena;

// Returns NULL when the system has no more memory.
void *arena_allocate(Arena *arena, size_t size);
void arena_free(Arena *arena);

#endif
