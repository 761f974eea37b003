#include "cli/reports/cost.h"

#include "base/mem.h"
#include "base/text.h"
#include "cli/fields.h"
#include "cli/print.h"
#include "cli/table.h"

#include <inttypes.h>
#include <string.h>

static const char *const CSV_COLUMNS[] = {
    "principal",          "workflow",        "profile",   "boxes",        "successes",
    "failures",           "infrastructure",  "unrated",   "success_rate", "mean_score",
    "box_seconds",        "model_usd",       "tools_usd", "box_usd",      "total_usd",
    "infrastructure_usd", "usd_per_success",
};

struct amount {
    char text[40];
};

static struct amount dollars(const json_t *row, const char *key)
{
    struct amount amount = {"-"};
    const json_t *value = json_object_get(row, key);
    if (json_is_number(value))
        snprintf(amount.text, sizeof amount.text, "$%.4f", json_number_value(value));
    return amount;
}

static void add_row(struct table *table, const json_t *row, const char *title)
{
    AUTO_FREE char *boxes = mem_format("%" PRId64, json_integer_at(row, "boxes"));
    AUTO_FREE char *outcomes =
        mem_format("%" PRId64 "/%" PRId64 "/%" PRId64, json_integer_at(row, "successes"),
                   json_integer_at(row, "failures"), json_integer_at(row, "infrastructure"));
    table_add_row(table,
                  (const char *[]){title, field_text(row, "profile"), boxes, outcomes,
                                   dollars(row, "model_usd").text, dollars(row, "tools_usd").text,
                                   dollars(row, "box_usd").text, dollars(row, "total_usd").text,
                                   dollars(row, "usd_per_success").text});
}

void cost_print_table(const json_t *report)
{
    const json_t *rows = json_object_get(report, "rows"), *total = json_object_get(report, "total");
    size_t count = json_array_size(rows);
    /* They are sorted by principal. */
    bool has_several = count && !field_is(json_array_get(rows, 0), "principal",
                                          field_text(json_array_get(rows, count - 1), "principal"));
    struct table table = {.columns = 9};
    table_add_row(&table, (const char *[]){"WORKFLOW", "PROFILE", "BOXES", "OK/FAIL/INFRA", "MODEL",
                                           "TOOLS", "BOX TIME", "TOTAL", "PER SUCCESS"});
    for (size_t i = 0; i < count; i++) {
        const json_t *row = json_array_get(rows, i);
        AUTO_FREE char *title =
            mem_format("%s%s%s", has_several ? field_text(row, "principal") : "",
                       has_several ? "/" : "", field_text(row, "workflow"));
        add_row(&table, row, title);
    }
    if (count > 1)
        add_row(&table, total, "(all)");
    table_finish(&table);
    fflush(stdout);
    if (json_integer_at(total, "infrastructure"))
        print_note("the totals include %s for infrastructure failures.",
                   dollars(total, "infrastructure_usd").text);
    if (count && json_number_value(json_object_get(report, "box_hour")) == 0)
        print_note("box time has no price: set `cost: {box_hour: DOLLARS}` in the manifest.");
}

static bool starts_formula(const char *text)
{
    /* Some locales take the full-width forms too. */
    static const char *const signs[] = {"=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20"};
    text += strspn(text, " \"");
    for (size_t i = 0; i < ARRAY_LEN(signs); i++)
        if (text_starts_with(text, signs[i]))
            return true;
    return false;
}

/* A spreadsheet that splits at semicolons ignores our quotes, so a cell can start within ours. */
static void print_csv_text(const char *given)
{
    AUTO_BUF struct buf escaped = {.max = 4 * strlen(given) + 1};
    text_escape(&escaped, slice_str(given));
    const char *text = buf_str(&escaped);
    putchar('"');
    for (const char *next = text; *next; next++) {
        if ((next == text || next[-1] == ';' || next[-1] == ',') && starts_formula(next))
            putchar('\'');
        if (*next == '"')
            putchar('"');
        putchar(*next);
    }
    putchar('"');
}

static void print_csv_cell(const json_t *value)
{
    if (json_is_string(value))
        print_csv_text(json_string_value(value));
    else if (json_is_integer(value))
        printf("%" JSON_INTEGER_FORMAT, json_integer_value(value));
    else if (json_is_real(value))
        printf("%.6f", json_real_value(value));
}

void cost_print_csv(const json_t *report)
{
    for (size_t column = 0; column < ARRAY_LEN(CSV_COLUMNS); column++)
        printf("%s%s", CSV_COLUMNS[column], column + 1 < ARRAY_LEN(CSV_COLUMNS) ? "," : "\r\n");
    const json_t *rows = json_object_get(report, "rows");
    for (size_t i = 0; i < json_array_size(rows); i++) {
        for (size_t column = 0; column < ARRAY_LEN(CSV_COLUMNS); column++) {
            print_csv_cell(json_object_get(json_array_get(rows, i), CSV_COLUMNS[column]));
            fputs(column + 1 < ARRAY_LEN(CSV_COLUMNS) ? "," : "\r\n", stdout);
        }
    }
}
