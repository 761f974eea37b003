/* table.h: aligned columns on stdout. Cells are escaped. */
#pragma once

#include <stddef.h>

enum { TABLE_MAX_COLUMNS = 9 };

/* Start one as `struct table t = {.columns = N}`. The first row is the heading. */
struct table {
    size_t columns;
    size_t count;
    char **cells;
    size_t widths[TABLE_MAX_COLUMNS];
};

/* Copies one cell for each column. */
void table_add_row(struct table *t, const char *const cells[]);
/* Prints the rows and frees them. */
void table_finish(struct table *t);
