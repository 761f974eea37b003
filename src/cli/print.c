#include "cli/print.h"

#include "base/mem.h"
#include "base/text.h"
#include "cli/variable.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

const struct err_kind ERR_OUTPUT = {"output_failed", 500, "Check where the output is sent."};

static atomic_bool stderr_is_mid_line;

static bool takes_colour(FILE *to)
{
    return !variable_or("NO_COLOR", NULL) && strcmp(variable_or("TERM", ""), "dumb") != 0 &&
           isatty(fileno(to));
}

__attribute__((format(printf, 3, 0))) static void put(FILE *to, enum style style, const char *fmt,
                                                      va_list args)
{
    static const char *const codes[] = {[STYLE_BOLD] = "1",
                                        [STYLE_DIM] = "2",
                                        [STYLE_GOOD] = "32",
                                        [STYLE_WARN] = "33",
                                        [STYLE_BAD] = "31"};
    AUTO_FREE char *text = NULL;
    if (vasprintf(&text, fmt, args) < 0)
        abort();
    AUTO_BUF struct buf escaped = {.max = strlen(text) * 4};
    text_escape(&escaped, slice_str(text));
    if (style != STYLE_PLAIN && takes_colour(to))
        fprintf(to, "\033[%sm%s\033[0m", codes[style], buf_str(&escaped));
    else
        fputs(buf_str(&escaped), to);
}

void print_text(FILE *to, enum style style, const char *fmt, ...)
{
    va_list args;
    va_start(args, fmt);
    put(to, style, fmt, args);
    va_end(args);
}

void print_line(const char *fmt, ...)
{
    va_list args;
    va_start(args, fmt);
    put(stdout, STYLE_PLAIN, fmt, args);
    va_end(args);
    putchar('\n');
}

static void end_stderr_line(void)
{
    struct termios mode;
    bool raw = tcgetattr(STDERR_FILENO, &mode) == 0 && !(mode.c_oflag & OPOST);
    fputs(raw ? "\r\n" : "\n", stderr);
}

static void begin_stderr_line(enum style style)
{
    fflush(stdout);
    if (atomic_exchange(&stderr_is_mid_line, false))
        end_stderr_line();
    print_text(stderr, style, "hutch:");
    fputc(' ', stderr);
}

void print_note(const char *fmt, ...)
{
    begin_stderr_line(STYLE_WARN);
    va_list args;
    va_start(args, fmt);
    put(stderr, STYLE_PLAIN, fmt, args);
    va_end(args);
    end_stderr_line();
}

void print_error(const struct err *e)
{
    size_t len = strlen(e->cause);
    bool punctuated = len && strchr(".?!", e->cause[len - 1]);
    begin_stderr_line(STYLE_BAD);
    print_text(stderr, STYLE_PLAIN, "%s%s %s", e->cause, punctuated ? "" : ".", e->remedy);
    end_stderr_line();
}

void print_warnings(const json_t *answer)
{
    size_t i;
    const json_t *warning;
    json_array_foreach (json_object_get(answer, "warnings"), i, warning)
        if (json_is_string(warning))
            print_note("warning: %s", json_string_value(warning));
}

/* DEL is the one control character that jansson leaves as it is. */
static int put_json(const char *text, size_t len, void *to)
{
    struct slice rest = slice_of(text, len), part;
    while (rest.len) {
        bool found = slice_split(&rest, '\x7f', &part);
        fwrite(part.ptr, 1, part.len, to);
        if (found)
            fputs("\\u007f", to);
    }
    return 0;
}

void print_json(const json_t *value)
{
    json_dump_callback(value, put_json, stdout,
                       JSON_ENSURE_ASCII | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    putchar('\n');
}

void print_set_mid_line(bool mid_line)
{
    stderr_is_mid_line = mid_line;
}

int print_failed(struct err *e)
{
    return err_set(e, &ERR_OUTPUT, "cannot write the output: %m");
}

int print_flush(struct err *e)
{
    return fflush(stdout) != 0 || ferror(stdout) ? print_failed(e) : 0;
}
