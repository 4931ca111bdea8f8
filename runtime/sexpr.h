// Reads the S-expressions in the `//!` lines at the top of a PTX file.
#ifndef CUTE_RUNTIME_SEXPR_H
#define CUTE_RUNTIME_SEXPR_H

#include "runtime/cutert.h"

#include <setjmp.h>

typedef enum { SEXPR_INTEGER, SEXPR_SYMBOL, SEXPR_STRING, SEXPR_LIST } SexprKind;

// A list always begins with a symbol, which is its `text`; `items` are the rest.
typedef struct Sexpr {
    SexprKind kind;
    int line;
    const char *text; // empty for an integer
    int64_t integer;
    const struct Sexpr *items, *next;
    int count;
} Sexpr;

typedef struct Allocation Allocation;

typedef struct {
    const char *name; // of the file, for messages
    const char *at;   // in terminated text
    int line;
    Allocation *allocations;
    CuteStatus status;
    jmp_buf on_error;
} Reader;

// Returns the next top-level list, or NULL where the `//!` lines end.
const Sexpr *sexpr_read(Reader *reader);

// Sets the message and `status`, and jumps to `on_error`.
_Noreturn void reader_fail(Reader *reader, int line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
// Zeroed memory, added to `allocations`.
void *reader_allocate(Reader *reader, size_t count, size_t size);
void allocations_free(Allocation *allocations);

#endif
