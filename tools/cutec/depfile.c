// Writes dependencies as `gcc -MD -MP` does.
#include "tools/cutec/depfile.h"

#include "support/source.h"

#include <string.h>

static void print_path(Text *text, const char *path) {
    if (strpbrk(path, "\n\r"))
        fail(text->ctx, "a depfile cannot name a file with a line break in its path");
    for (const char *c = path; *c; c++) {
        char after_backslashes = c[strspn(c, "\\")];
        if (after_backslashes == ' ' || after_backslashes == '\t' || *c == '#' || *c == ':')
            text_append(text, "\\");
        text_append(text, *c == '$' ? "$" : "");
        text_append_bytes(text, c, 1);
    }
}

const char *dependency_rule(Context *ctx, const char *output, const Program *program) {
    Text text = {.ctx = ctx};
    print_path(&text, output);
    text_append(&text, ": ");
    print_path(&text, program->source->name);
    for (int i = 0; i < program->imports.count; i++) {
        text_append(&text, " ");
        print_path(&text, program->imports.items[i]->name);
    }
    text_append(&text, "\n");
    // With a rule of its own, an import that is later deleted does not stop Make.
    for (int i = 0; i < program->imports.count; i++) {
        print_path(&text, program->imports.items[i]->name);
        text_append(&text, ":\n");
    }
    return text_string(&text);
}
