// Tells a build system which files a compilation read.
#ifndef CUTE_TOOLS_CUTEC_DEPFILE_H
#define CUTE_TOOLS_CUTEC_DEPFILE_H

#include "tile/ir.h"

// A rule for Make or Ninja: `output` depends on the program's source and the files it imports.
const char *dependency_rule(Context *ctx, const char *output, const Program *program);

#endif
