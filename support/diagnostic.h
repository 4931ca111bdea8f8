// Prints a diagnostic with its source line, a caret, its notes and the calls that led to it.
#ifndef CUTE_SUPPORT_DIAGNOSTIC_H
#define CUTE_SUPPORT_DIAGNOSTIC_H

#include "support/context.h"

#include <stdio.h>

// `program` stands in for the position when the diagnostic has none. Allocates nothing, so it
// can report a lack of memory.
void diagnostic_print(FILE *stream, const char *program, const Diagnostic *diagnostic);

#endif
