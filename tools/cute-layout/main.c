// cute-layout: a calculator for the layout algebra, on the compiler's own parser and evaluator.
#include "tools/cute-layout/session.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { EXIT_FAILED = 1, EXIT_USAGE = 2, MOST_INCLUDES = 64 };

static const char USAGE[] =
    "usage: cute-layout [--order=lex] [--explain] [--draw=text|svg|latex] [-I DIR]... [EXPR]...\n"
    "       cute-layout [--order=lex] [-I DIR]... --batch\n"
    "\n"
    "Evaluates each EXPR or, with none, what is typed at a prompt or piped in.\n"
    "  --order=lex    bare names, 'o' and L(i) are in row-major order\n"
    "  --explain      show the steps of each composition, complement, divide and product\n"
    "  --draw=FORMAT  print each value as a picture\n"
    "  --batch        print one line for each line of input: its value, or 'error: ...'\n"
    "  -I DIR         look for imports in DIR too\n"
    "\n"
    "'cute-layout help' lists the operations.\n";

static _Noreturn void exit_with_usage(const char *complaint, const char *argument) {
    (void)fprintf(stderr,
                  "cute-layout: error: %s '%s'\nnote: 'cute-layout --help' shows the usage\n",
                  complaint, argument);
    exit(EXIT_USAGE);
}

static _Noreturn void exit_after_printing(const char *text) {
    exit(fputs(text, stdout) < 0 || fflush(stdout) ? EXIT_FAILED : 0);
}

static void read_option(Settings *settings, const char *option) {
    static const struct {
        const char *option;
        PictureFormat format;
    } formats[] = {{"--draw", FORMAT_TEXT},
                   {"--draw=text", FORMAT_TEXT},
                   {"--draw=svg", FORMAT_SVG},
                   {"--draw=latex", FORMAT_LATEX}};
    for (int i = 0; i < COUNT_OF(formats); i++) {
        if (same_text(option, formats[i].option)) {
            settings->draws = true;
            settings->evaluator.picture_format = formats[i].format;
            return;
        }
    }
    if (same_text(option, "--help") || same_text(option, "-h"))
        exit_after_printing(USAGE);
    else if (same_text(option, "--version"))
        exit_after_printing("cute-layout " CUTE_VERSION "\n");
    else if (same_text(option, "--batch"))
        settings->is_batch = true;
    else if (same_text(option, "--explain"))
        settings->explains = true;
    else if (same_text(option, "--order=lex") || same_text(option, "--order=colex"))
        settings->evaluator.is_lex = same_text(option, "--order=lex");
    else if (strncmp(option, "--draw=", 7) == 0)
        exit_with_usage("--draw takes text, svg or latex, not", option + 7);
    else if (strncmp(option, "--order=", 8) == 0)
        exit_with_usage("--order takes lex or colex, not", option + 8);
    else
        exit_with_usage("unknown option", option);
}

// Moves the expressions to the front of `arguments`, and returns how many there are.
static int read_arguments(Settings *settings, const char **includes, int count, char **arguments) {
    int expressions = 0;
    bool takes_options = true;
    for (int i = 1; i < count; i++) {
        const char *argument = arguments[i];
        if (takes_options && same_text(argument, "--")) {
            takes_options = false;
        } else if (takes_options && strncmp(argument, "-I", 2) == 0) {
            if ((!argument[2] && ++i == count) ||
                settings->evaluator.include_count == MOST_INCLUDES)
                exit_with_usage(i == count ? "a folder must follow" : "too many folders for", "-I");
            includes[settings->evaluator.include_count++] =
                argument[2] ? argument + 2 : arguments[i];
        } else if (takes_options &&
                   (strncmp(argument, "--", 2) == 0 || same_text(argument, "-h"))) {
            read_option(settings, argument);
        } else {
            arguments[expressions++] = arguments[i];
        }
    }
    if (settings->is_batch && (expressions || settings->draws || settings->explains))
        exit_with_usage("--batch prints one line for each line of its input, so it cannot take",
                        expressions       ? arguments[0]
                        : settings->draws ? "--draw"
                                          : "--explain");
    if (settings->explains && settings->evaluator.picture_format != FORMAT_TEXT)
        exit_with_usage("the steps would spoil an SVG or LaTeX picture, so leave out", "--explain");
    return expressions;
}

// In a script, as at the prompt, a statement goes on while a bracket is open.
static bool run_input(Session *session) {
    bool has_succeeded = true;
    char *line = NULL;
    char *statement = NULL;
    size_t capacity = 0;
    size_t length = 0;
    FILE *pending = open_memstream(&statement, &length);
    for (ssize_t count;
         pending && !ferror(stdout) && (count = getline(&line, &capacity, stdin)) >= 0;) {
        if (fwrite(line, 1, (size_t)count, pending) < (size_t)count || fputc(0, pending) < 0 ||
            fflush(pending))
            break;
        (void)fseek(pending, -1, SEEK_CUR);
        if (!session->settings.is_batch && is_unfinished(statement))
            continue;
        has_succeeded &= session_run(session, statement, (size_t)ftell(pending));
        (void)fseek(pending, 0, SEEK_SET);
    }
    const bool is_read = pending && (feof(stdin) || ferror(stdout));
    if (!is_read)
        (void)fprintf(stderr, "cute-layout: error: cannot read the input: %s\n", strerror(errno));
    else if (ftell(pending) > 0)
        has_succeeded &= session_run(session, statement, (size_t)ftell(pending));
    if (pending)
        (void)fclose(pending);
    free(statement);
    free(line);
    return has_succeeded && is_read;
}

int main(int count, char **arguments) {
    const char *includes[MOST_INCLUDES];
    Session session = {.settings.evaluator.includes = includes};
    Settings *settings = &session.settings;
    const int expressions = read_arguments(settings, includes, count, arguments);
    settings->evaluator.prints = settings->is_batch ? stderr : stdout;
    if (settings->evaluator.picture_format == FORMAT_TEXT && !settings->is_batch &&
        isatty(STDOUT_FILENO) && !getenv("NO_COLOR"))
        settings->evaluator.picture_format = FORMAT_TERMINAL;

    bool has_succeeded = true;
    for (int i = 0; i < expressions && has_succeeded; i++)
        has_succeeded = session_run(&session, arguments[i], strlen(arguments[i]));
    if (!expressions && !settings->is_batch && isatty(STDIN_FILENO))
        run_prompt(&session);
    else if (!expressions)
        has_succeeded = run_input(&session);
    session_free(&session);
    if (fflush(stdout) || ferror(stdout)) {
        (void)fputs("cute-layout: error: cannot write the output\n", stderr);
        has_succeeded = false;
    }
    return has_succeeded ? 0 : EXIT_FAILED;
}
