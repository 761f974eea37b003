#include "cli/table.h"

#include "base/mem.h"
#include "base/text.h"
#include "cli/print.h"

#include <stdlib.h>
#include <string.h>

enum { COLUMN_GAP = 2 };

void table_add_row(struct table *t, const char *const cells[])
{
    t->cells = (char **)mem_resize((void *)t->cells, t->count + t->columns, sizeof *t->cells);
    for (size_t column = 0; column < t->columns; column++) {
        AUTO_BUF struct buf escaped = {.max = strlen(cells[column]) * 4};
        text_escape(&escaped, slice_str(cells[column]));
        t->widths[column] = max_u64(t->widths[column], text_count_characters(buf_str(&escaped)));
        t->cells[t->count++] = mem_strdup(buf_str(&escaped));
    }
}

void table_finish(struct table *t)
{
    for (size_t i = 0; i < t->count; i++) {
        size_t column = i % t->columns;
        print_text(stdout, i < t->columns ? STYLE_BOLD : STYLE_PLAIN, "%s", t->cells[i]);
        if (column + 1 == t->columns)
            putchar('\n');
        else
            printf("%*s",
                   (int)(t->widths[column] - text_count_characters(t->cells[i]) + COLUMN_GAP), "");
        free(t->cells[i]);
    }
    free((void *)t->cells);
    *t = (struct table){.columns = t->columns};
}
