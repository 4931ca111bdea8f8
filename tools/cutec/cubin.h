// Turns PTX into machine code with NVIDIA's ptxas.
#ifndef CUTE_TOOLS_CUTEC_CUBIN_H
#define CUTE_TOOLS_CUTEC_CUBIN_H

#include "support/text.h"

// Fails if there is no ptxas, or if it refuses. What ptxas says goes to standard error.
Text assemble_cubin(Context *ctx, const char *ptx, const char *architecture, bool has_line_info);
// What `ptxas -v` says of it. NULL if there is no ptxas, or if it refuses.
const char *ptxas_log(Context *ctx, const char *ptx, const char *architecture);

#endif
