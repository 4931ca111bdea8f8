// cutec's command line.
#ifndef CUTE_TOOLS_CUTEC_OPTIONS_H
#define CUTE_TOOLS_CUTEC_OPTIONS_H

#include "lower/report/report.h"
#include "support/diagnostic.h"
#include "support/warning.h"

typedef enum { EMIT_PTX, EMIT_CUBIN, EMIT_HEADER, EMIT_LLVM, EMIT_TILE, EMIT_LAYOUTS } Emit;

typedef struct {
    const char *input, *output, *depfile, *arch;
    Emit emit;
    DiagnosticStyle diagnostics;
    Warnings warnings;
    ReportOptions report;
    LIST(const char *) defines;
    LIST(const char *) includes;
    bool has_line_info, only_checks, wants_help, wants_version;
} Options;

extern const char usage[];

// Fails on wrong usage. The output is always set, unless only help or the version is wanted.
Options options_parse(Context *ctx, int count, char **arguments);

#endif
