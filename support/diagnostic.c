// Renders diagnostics as `file:line:column: error: message`.
#include "support/diagnostic.h"

#include "support/source.h"

#include <string.h>

enum { EXCERPT_REACH = 120, CALLS_SHOWN = 8 };

static void print_position(FILE *stream, Span span) {
    Position position = span_position(span);
    fprintf(stream, "%s:%d:%d: ", span.source->name, position.line, position.column);
}

static bool continues_character(char byte) {
    return (byte & 0xc0) == 0x80;
}

static void print_excerpt(FILE *stream, Span span) {
    const char *text = span.source->text;
    Span line = span_line(span);
    if (line.begin < span.begin - EXCERPT_REACH)
        line.begin = span.begin - EXCERPT_REACH;
    if (line.end > span.begin + EXCERPT_REACH)
        line.end = span.begin + EXCERPT_REACH;
    while (line.begin < span.begin && continues_character(text[line.begin]))
        line.begin++;
    while (continues_character(text[line.end]))
        line.end++;

    for (int i = line.begin; i < line.end; i++)
        fputc((unsigned char)text[i] < ' ' && text[i] != '\t' ? '?' : text[i], stream);
    fputc('\n', stream);
    for (int i = line.begin; i < span.begin && i < line.end; i++)
        if (!continues_character(text[i]))
            fputc(text[i] == '\t' ? '\t' : ' ', stream);
    fputc('^', stream);
    for (int i = span.begin + 1; i < span.end && i < line.end; i++)
        if (!continues_character(text[i]))
            fputc('~', stream);
    fputc('\n', stream);
}

static void print_place(FILE *stream, Span span, const char *note) {
    print_position(stream, span);
    fprintf(stream, "note: %s\n", note);
    print_excerpt(stream, span);
}

void diagnostic_print(FILE *stream, const char *program, const Diagnostic *diagnostic) {
    const Location *blamed = user_location(&diagnostic->where);
    const char *line = diagnostic->message;
    int length = (int)strcspn(line, "\n");
    if (blamed->span.source)
        print_position(stream, blamed->span);
    else
        fprintf(stream, "%s: ", program);
    fprintf(stream, "error: %.*s\n", length, line);
    if (blamed->span.source)
        print_excerpt(stream, blamed->span);

    while (line[length]) {
        line += length + 1;
        length = (int)strcspn(line, "\n");
        fprintf(stream, "note: %.*s\n", length, line);
    }
    if (blamed != &diagnostic->where && diagnostic->where.span.source)
        print_place(stream, diagnostic->where.span, "found here, in the library");
    int shown = 0;
    for (const Location *call = blamed->caller; call && shown < CALLS_SHOWN; call = call->caller)
        if (call->span.source) {
            print_place(stream, call->span, "called from here");
            shown++;
        }
}
