/* The scanner. It takes its memory from the arena, so an error may unwind straight through it. */
%option reentrant bison-bridge bison-locations extra-type="Parser *" prefix="cute_"
%option 8bit never-interactive nodefault noinput nounput noyywrap noyyalloc noyyrealloc noyyfree warn

%{
#include "grammar.h"

#include <string.h>

#define YYSTYPE CUTE_STYPE
#define YYLTYPE CUTE_LTYPE
#define YY_DECL static int scan(YYSTYPE *yylval_param, YYLTYPE *yylloc_param, yyscan_t yyscanner)
#define YY_USER_ACTION                                                                             \
    yyextra->token = (Span){yyextra->source, yyextra->offset, yyextra->offset + yyleng};           \
    yyextra->offset += yyleng;

#define REFUSE(...) fail_at(yyextra->ctx, yyextra->token, __VA_ARGS__)
#define NAMED(token) yylval->token = name_intern(yyextra->ctx, yyextra->names, yytext); return token
#define INTEGER(token, skip, base) yylval->token = read_integer(yyextra, yytext + (skip), base); return token
#define ASSIGNMENT(kind) yylval->TOKEN_ASSIGNMENT = kind; return TOKEN_ASSIGNMENT
%}

digits    [0-9]+
exponent  [eE][-+]?{digits}
word      [A-Za-z_][A-Za-z_0-9]*

%%

[ \t\r\n\f]+                    ;
"//"[^\r\n]*                    ;
"/*"([^*]|"*"+[^*/])*"*"+"/"    ;
"/*"                            REFUSE("this comment has no end");

"atom"      return TOKEN_ATOM;
"break"     return TOKEN_BREAK;
"const"     return TOKEN_CONST;
"continue"  return TOKEN_CONTINUE;
"else"      return TOKEN_ELSE;
"fn"        return TOKEN_FN;
"for"       return TOKEN_FOR;
"if"        return TOKEN_IF;
"import"    return TOKEN_IMPORT;
"in"        return TOKEN_IN;
"kernel"    return TOKEN_KERNEL;
"let"       return TOKEN_LET;
"mut"       return TOKEN_MUT;
"requires"  return TOKEN_REQUIRES;
"return"    return TOKEN_RETURN;
"static"    return TOKEN_STATIC;
"threads"   return TOKEN_THREADS;
"var"       return TOKEN_VAR;
"while"     return TOKEN_WHILE;

"block"     NAMED(TOKEN_BLOCK);
"cluster"   NAMED(TOKEN_CLUSTER);
"grid"      NAMED(TOKEN_GRID);
"o"         NAMED(TOKEN_O);
"step"      NAMED(TOKEN_STEP);

"Sw<"       return TOKEN_SWIZZLE;
"_"         return TOKEN_UNDERSCORE;
"_"{digits}                     INTEGER(TOKEN_INTEGER, 1, 10);
"F"{digits}                     INTEGER(TOKEN_F2, 1, 10);
{digits}                        INTEGER(TOKEN_INTEGER, 0, 10);
0[xX][0-9a-fA-F]+               INTEGER(TOKEN_INTEGER, 2, 16);
0[bB][01]+                      INTEGER(TOKEN_INTEGER, 2, 2);
{digits}("."{digits}{exponent}?|{exponent}) {
    yylval->TOKEN_FLOAT = read_float(yyextra, yytext);
    return TOKEN_FLOAT;
}
{digits}("."{digits})?{word}    REFUSE("'%s' is not a number\nnumbers take no suffix: convert, as in f32(1.5)", yytext);
{digits}"."/[^.]                |
"."{digits}                     REFUSE("a float needs digits on both sides of its point");
{word}                          NAMED(TOKEN_NAME);

\"([^"\\\r\n\0]|\\[^\r\n\0])*\" {
    yylval->TOKEN_STRING = read_string(yyextra);
    return TOKEN_STRING;
}
\"          REFUSE("this string does not end on its line");

"+="        ASSIGNMENT(OPERATOR_ADD);
"-="        ASSIGNMENT(OPERATOR_SUB);
"*="        ASSIGNMENT(OPERATOR_MUL);
"/="        ASSIGNMENT(OPERATOR_DIV);
"%="        ASSIGNMENT(OPERATOR_MOD);
"<<="       ASSIGNMENT(OPERATOR_SHIFT_LEFT);
">>="       ASSIGNMENT(OPERATOR_SHIFT_RIGHT);
"&="        ASSIGNMENT(OPERATOR_BIT_AND);
"|="        ASSIGNMENT(OPERATOR_BIT_OR);
"^="        ASSIGNMENT(OPERATOR_BIT_XOR);

"<<"        return TOKEN_SHIFT_LEFT;
">>"        return TOKEN_SHIFT_RIGHT;
"=="        return TOKEN_EQUAL;
"!="        return TOKEN_NOT_EQUAL;
"<="        return TOKEN_LESS_EQUAL;
">="        return TOKEN_GREATER_EQUAL;
"&&"        return TOKEN_AND;
"||"        return TOKEN_OR;
".."        return TOKEN_RANGE;
[-+*/%&|^~!<>=@:;,.()\[\]{}]    return yytext[0];

[\xc2-\xf4][\x80-\xbf]{1,3}     |
.                               refuse_character(yyextra);

<<EOF>> {
    yyextra->token = (Span){yyextra->source, yyextra->offset, yyextra->offset};
    return TOKEN_END;
}

%%

int cute_lex(YYSTYPE *value, YYLTYPE *span, void *scanner) {
    Parser *parser = yyget_extra(scanner);
    parser->previous_token = parser->token;
    int token = parser->first_token ? parser->first_token : scan(value, span, scanner);
    parser->first_token = 0;
    *span = parser->token;
    if (parser->is_skipping && (token == '{' || token == '}'))
        errors_raise(parser->ctx, &parser->errors);
    return token;
}

void parser_run(Parser *parser) {
    yyscan_t scanner = NULL;
    yylex_init_extra(parser, &scanner);
    yy_scan_bytes(parser->source->text, parser->source->length, scanner);
    cute_parse(scanner, parser);
}

void *yyalloc(yy_size_t size, yyscan_t scanner) {
    return allocate(yyget_extra(scanner)->ctx, 1, size);
}

// Only a scanner that reads a stream, or stacks its buffers, grows one.
void *yyrealloc(void *memory, yy_size_t size, yyscan_t scanner) {
    (void)memory;
    (void)size;
    fail(yyget_extra(scanner)->ctx, "the scanner's buffer cannot grow");
}

void yyfree(void *memory, yyscan_t scanner) {
    (void)memory;
    (void)scanner;
}
