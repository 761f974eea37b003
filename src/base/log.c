#include "base/log.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/text.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

static void write_line(const char *prefix, const char *text)
{
    AUTO_BUF struct buf line = {.max = KIB(8)};
    buf_printf(&line, "%s: ", prefix);
    text_escape(&line, slice_str(text));
    buf_append(&line, "\n", 1);
    fd_write_all(STDERR_FILENO, line.data, line.len);
}

void log_failure(const struct err *e)
{
    AUTO_FREE char *text = mem_format("%s. %s", e->cause, e->remedy);
    write_line("hutch", text);
}

void log_line(const char *fmt, ...)
{
    char text[1024];
    va_list args;
    va_start(args, fmt);
    vsnprintf(text, sizeof text, fmt, args);
    va_end(args);
    AUTO_FREE char *prefix =
        mem_format("%s %s", clock_format(clock_wall_ms()).text, program_invocation_short_name);
    write_line(prefix, text);
}
