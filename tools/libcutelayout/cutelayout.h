// libcutelayout: CuTe's layout algebra, as text in and text out. docs/embedding.md is the manual.
#ifndef CUTELAYOUT_H
#define CUTELAYOUT_H

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

// Evaluates one expression of the .cute language, such as "complement(4:2, 24)". An unbound name is
// a positive integer. `*text` becomes the value, in a form that parses back, or a picture from
// `draw`. On failure it becomes the reason, or NULL for lack of memory. The caller frees it.
// Nothing is kept between calls, so any thread may call at any time.
__attribute__((visibility("default"))) bool cute_layout_evaluate(const char *expression,
                                                                 char **text);

#ifdef __cplusplus
}
#endif

#endif
