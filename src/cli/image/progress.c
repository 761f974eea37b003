#include "cli/image/progress.h"

#include "base/mem.h"
#include "cli/fields.h"
#include "cli/print.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { BAR_WIDTH = 24, USUAL_COLUMNS = 80 };

/* 0 unless stderr is a terminal on which a line can be redrawn. */
static int terminal_columns(void)
{
    const char *kind = getenv("TERM");
    struct winsize size;
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) < 0 || (kind && strcmp(kind, "dumb") == 0))
        return 0;
    return size.ws_col ? size.ws_col : USUAL_COLUMNS;
}

static void draw(const char *what, uint64_t done, uint64_t total, int columns)
{
    AUTO_BUF struct buf line = {.max = KIB(1)};
    if (total) {
        double part = (double)min_u64(done, total) / (double)total;
        buf_printf(&line, "[");
        for (int i = 0; i < BAR_WIDTH; i++)
            buf_printf(&line, "%c", i < (int)(part * BAR_WIDTH) ? '=' : ' ');
        buf_printf(&line, "] %3d%%  %s of %s  ", (int)(part * 100), units_size(done).text,
                   units_size(total).text);
    } else if (done) {
        buf_printf(&line, "%s  ", units_size(done).text);
    }
    buf_printf(&line, "%s", what);
    /* A line that wraps could not be erased. */
    fputc('\r', stderr);
    print_text(stderr, STYLE_PLAIN, "%.*s", columns - 1, buf_str(&line));
    fputs("\033[K", stderr);
    fflush(stderr);
}

void progress_show(struct progress *p, const json_t *report)
{
    if (p->quiet)
        return;
    const char *what = field_text(report, "what");
    uint64_t total = (uint64_t)json_integer_at(report, "total");
    int columns = terminal_columns();
    if (columns)
        draw(what, (uint64_t)json_integer_at(report, "done"), total, columns);
    else if (strcmp(what, p->stage) != 0 && total)
        print_note("%s (%s)", what, units_size(total).text);
    else if (strcmp(what, p->stage) != 0)
        print_note("%s", what);
    p->drawn = columns;
    snprintf(p->stage, sizeof p->stage, "%s", what);
}

void progress_end(struct progress *p)
{
    if (p->drawn) {
        fputs("\r\033[K", stderr);
        fflush(stderr);
    }
    p->drawn = false;
}
