// What the scanner, the grammar and their driver share.
#ifndef CUTE_FRONTEND_SYNTAX_PARSER_H
#define CUTE_FRONTEND_SYNTAX_PARSER_H

#include "frontend/syntax/parse.h"
#include "support/diagnostic.h"
#include "support/source.h"
#include "support/text.h"

typedef struct {
    Context *ctx;
    NameTable *names;
    const Source *source;
    int first_token; // handed out before any text, to choose what is parsed
    Span token, previous_token;
    int offset;
    Items items;
    Line line;
    Errors errors;
    bool is_skipping; // the rest of a statement, after an error
} Parser;

// Scans and parses the whole source into `items` or `line`.
void parser_run(Parser *parser);

// Each reads, or refuses, the token that was just scanned.
uint64_t read_integer(Parser *parser, const char *digits, int base);
double read_float(Parser *parser, const char *text);
const char *read_string(Parser *parser);
_Noreturn void refuse_character(Parser *parser);

// `expected` names the tokens that could have stood there.
void report_token(Parser *parser, int expected_count, const char *const *expected);

#endif
