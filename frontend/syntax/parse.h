// Source text to syntax trees. A syntax error fails through the context.
#ifndef CUTE_FRONTEND_SYNTAX_PARSE_H
#define CUTE_FRONTEND_SYNTAX_PARSE_H

#include "frontend/syntax/ast.h"

// What was typed at a prompt. At most one member is set; none for a blank line.
typedef struct {
    const Item *item;
    const Stmt *binding;
    const Expr *expression;
} Line;

Items parse_file(Context *ctx, NameTable *names, const Source *source);
const Expr *parse_expression(Context *ctx, NameTable *names, const Source *source);
Line parse_line(Context *ctx, NameTable *names, const Source *source);

#endif
