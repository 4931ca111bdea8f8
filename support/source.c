// Reads source files and maps byte offsets to lines and columns.
#include "support/source.h"

#include "support/text.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

enum { SOURCE_LIMIT = 16 << 20 };

static bool starts_with(const char *text, size_t length, const char *prefix) {
    return length >= strlen(prefix) && memcmp(text, prefix, strlen(prefix)) == 0;
}

Source *source_from_text(Context *ctx, const char *name, const char *text, size_t length) {
    if (length > SOURCE_LIMIT)
        fail_limit(ctx, "'%s' is larger than the limit, %d MiB", name, SOURCE_LIMIT >> 20);
    if (length >= 4 && (!memcmp(text, "\xff\xfe\0\0", 4) || !memcmp(text, "\0\0\xfe\xff", 4)))
        fail(ctx, "'%s' is UTF-32\nsave it as UTF-8", name);
    if (starts_with(text, length, "\xff\xfe") || starts_with(text, length, "\xfe\xff") ||
        (length >= 4 && !text[0] != !text[1] && !text[2] != !text[3]))
        fail(ctx, "'%s' is UTF-16\nsave it as UTF-8", name);
    if (starts_with(text, length, "\xef\xbb\xbf")) {
        text += 3;
        length -= 3;
    }
    Source *source = NEW(ctx, Source);
    *source = (Source){.name = name, .text = substring(ctx, text, length), .length = (int)length};
    PUSH(ctx, source->line_starts, 0);
    for (int i = 0; i < source->length; i++)
        if (text[i] == '\n' || (text[i] == '\r' && source->text[i + 1] != '\n'))
            PUSH(ctx, source->line_starts, i + 1);
    return source;
}

typedef struct {
    FILE *file;
    Text text;
    int error;
} Reading;

static void read_all(void *argument) {
    Reading *reading = argument;
    char buffer[1 << 14];
    size_t length = sizeof buffer;
    while (length == sizeof buffer && reading->text.length <= SOURCE_LIMIT) {
        length = fread(buffer, 1, sizeof buffer, reading->file);
        reading->error = ferror(reading->file) ? errno : 0;
        text_append_bytes(&reading->text, buffer, length);
    }
}

Source *source_read(Context *ctx, const char *path) {
    bool is_standard_input = same_text(path, "-");
    Reading reading = {is_standard_input ? stdin : fopen(path, "rb"), {.ctx = ctx}, 0};
    if (!reading.file)
        fail(ctx, "cannot read '%s': %s", path, strerror(errno));
    bool has_read = attempt(ctx, read_all, &reading);
    if (!is_standard_input)
        (void)fclose(reading.file);
    if (!has_read)
        fail_again(ctx);
    if (reading.error)
        fail(ctx, "cannot read '%s': %s", path, strerror(reading.error));
    return source_from_text(ctx, is_standard_input ? "<stdin>" : path, text_string(&reading.text),
                            reading.text.length);
}

static int line_index(Span span) {
    int low = 0;
    int high = span.source->line_starts.count;
    while (high - low > 1) {
        int middle = low + (high - low) / 2;
        if (span.source->line_starts.items[middle] <= span.begin)
            low = middle;
        else
            high = middle;
    }
    return low;
}

Position span_position(Span span) {
    int line = line_index(span);
    int column = 1;
    for (int i = span.source->line_starts.items[line]; i < span.begin; i++)
        column += (span.source->text[i] & 0xc0) != 0x80;
    return (Position){line + 1, column};
}

Span span_line(Span span) {
    int begin = span.source->line_starts.items[line_index(span)];
    return (Span){span.source, begin, begin + (int)strcspn(span.source->text + begin, "\r\n")};
}

const char *span_text(Context *ctx, Span span) {
    return substring(ctx, span.source->text + span.begin, (size_t)(span.end - span.begin));
}

Span span_join(Span first, Span last) {
    return (Span){first.source, first.begin, last.end};
}

const Location *user_location(const Location *where) {
    for (const Location *place = where; place; place = place->caller)
        if (place->span.source && !place->span.source->is_library)
            return place;
    return where;
}

int span_compare(Span a, Span b) {
    if (a.source != b.source)
        return strcmp(a.source ? a.source->name : "", b.source ? b.source->name : "");
    return a.begin != b.begin ? a.begin - b.begin : a.end - b.end;
}
