// Constructors of the syntax tree that do more than fill in fields.
#include "frontend/syntax/ast.h"

#include "support/source.h"

enum { NESTING_LIMIT = 500 };

const char *operator_text(Operator operation) {
    static const char *const texts[] = {
        [OPERATOR_ADD] = "+",          [OPERATOR_SUB] = "-",
        [OPERATOR_MUL] = "*",          [OPERATOR_DIV] = "/",
        [OPERATOR_MOD] = "%",          [OPERATOR_SHIFT_LEFT] = "<<",
        [OPERATOR_SHIFT_RIGHT] = ">>", [OPERATOR_BIT_AND] = "&",
        [OPERATOR_BIT_OR] = "|",       [OPERATOR_BIT_XOR] = "^",
        [OPERATOR_EQUAL] = "==",       [OPERATOR_NOT_EQUAL] = "!=",
        [OPERATOR_LESS] = "<",         [OPERATOR_LESS_EQUAL] = "<=",
        [OPERATOR_GREATER] = ">",      [OPERATOR_GREATER_EQUAL] = ">=",
        [OPERATOR_MIN] = "min",        [OPERATOR_MAX] = "max",
        [OPERATOR_AND] = "&&",         [OPERATOR_OR] = "||",
        [OPERATOR_BASIS] = "@",        [OPERATOR_LAYOUT] = ":",
        [OPERATOR_COMPOSE] = "o",      [OPERATOR_NEGATE] = "-",
        [OPERATOR_NOT] = "!",          [OPERATOR_BIT_NOT] = "~",
        [OPERATOR_NONE] = "=",
    };
    return texts[operation];
}

static void contain(Expr *expr, const Expr *child) {
    if (child && child->depth >= expr->depth)
        expr->depth = child->depth + 1;
}

const Expr *expr_new(Context *ctx, Expr expr) {
    contain(&expr, expr.left);
    contain(&expr, expr.right);
    for (int i = 0; i < expr.arguments.count; i++)
        contain(&expr, expr.arguments.items[i].value);
    if (expr.depth > NESTING_LIMIT)
        fail_at(ctx, expr.span, "this expression nests deeper than the limit, %d", NESTING_LIMIT);
    return CLONE(ctx, Expr, &expr);
}

static const Expr *groups_as_tuples(Context *ctx, const Expr *expr) {
    Expr tuple = {.kind = EXPR_TUPLE, .span = expr->span};
    if (expr->kind == EXPR_GROUP) {
        PUSH(ctx, tuple.arguments, (Argument){NULL, groups_as_tuples(ctx, expr->left)});
    } else if (expr->kind == EXPR_TUPLE) {
        for (int i = 0; i < expr->arguments.count; i++) {
            Argument element = expr->arguments.items[i];
            element.value = groups_as_tuples(ctx, element.value);
            PUSH(ctx, tuple.arguments, element);
        }
    } else {
        return expr;
    }
    return expr_new(ctx, tuple);
}

const Expr *expr_layout(Context *ctx, const Expr *shape, const Expr *stride) {
    return expr_new(ctx, (Expr){.kind = EXPR_BINARY,
                                .span = span_join(shape->span, stride->span),
                                .operation = OPERATOR_LAYOUT,
                                .left = groups_as_tuples(ctx, shape),
                                .right = groups_as_tuples(ctx, stride)});
}

const Expr *without_groups(const Expr *expr) {
    while (expr->kind == EXPR_GROUP)
        expr = expr->left;
    return expr;
}
