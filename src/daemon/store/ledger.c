#include "daemon/store/ledger.h"

#include "daemon/store/db.h"

enum { ROWS_AT_ONCE = 2000 };

void store_open_account(const struct ledger_row *row)
{
    db_write("INSERT OR IGNORE INTO ledger (box, name, principal, session, workflow, profile, "
             "family, traceparent, traced_under, created_at, run_ms, running_since) VALUES "
             "(?1, ?2, ?3, ?4, ?5, ?6, ?7, ifnull(?8, (SELECT traceparent FROM ledger "
             "WHERE box = ?9)), iif(?8 IS NULL, ?9, NULL), ?10, ?11, nullif(?12, 0))",
             "sssssssssiii", row->box, row->name, row->principal, row->session, row->workflow,
             row->profile, row->family, row->traceparent, row->parent, row->created_at, row->run_ms,
             row->running_since);
}

void store_clock_account(const char *box, int64_t now, bool runs_on)
{
    db_write("UPDATE ledger SET run_ms = run_ms + ifnull(max(?2 - running_since, 0), 0), "
             "running_since = iif(?3, ?2, NULL) WHERE box = ?1",
             "sii", box, now, (int64_t)runs_on);
}

void store_charge_account(const char *box, int64_t model, int64_t tools)
{
    db_write("UPDATE ledger SET model = model + ?, tools = tools + ? WHERE box = ?", "iis", model,
             tools, box);
}

void store_put_outcome(const char *box, const char *outcome, const json_t *score, bool replaces)
{
    AUTO_JSON json_t *list = json_pack("[O?]", score);
    db_write("UPDATE ledger SET outcome = ?, score = json_extract(?, '$[0]') "
             "WHERE box = ? AND (? OR outcome IS NULL)",
             "sjsi", outcome, list, box, (int64_t)replaces);
}

/* Its members are the row's columns, but for those that are NULL. */
static json_t *object_of(sqlite3_stmt *rows)
{
    json_t *object = json_object();
    for (int i = 0; i < sqlite3_column_count(rows); i++) {
        int type = sqlite3_column_type(rows, i);
        if (type != SQLITE_NULL)
            json_object_set_new(object, sqlite3_column_name(rows, i),
                                type == SQLITE_INTEGER ? json_integer(sqlite3_column_int64(rows, i))
                                : type == SQLITE_FLOAT ? json_real(sqlite3_column_double(rows, i))
                                                       : json_string(db_text(rows, i)));
    }
    return object;
}

json_t *store_find_account(const char *id_or_name, const char *principal, bool any_id)
{
    AUTO_ROWS sqlite3_stmt *rows = db_query(
        "SELECT box, principal, session, workflow, profile, family, created_at, traceparent, "
        "traced_under FROM ledger WHERE seq = coalesce("
        "(SELECT seq FROM ledger WHERE box = ?1 AND (principal = ?2 OR ?3)), "
        "(SELECT seq FROM ledger WHERE name = ?1 AND principal = ?2 ORDER BY seq DESC))",
        "ssi", id_or_name, principal, (int64_t)any_id);
    return db_next_row(rows) ? object_of(rows) : NULL;
}

json_t *store_next_sums(struct ledger_filter *filter, int64_t now)
{
    AUTO_ROWS sqlite3_stmt *last = db_query("SELECT max(seq) FROM ledger", "");
    if (!db_next_row(last) || sqlite3_column_int64(last, 0) <= filter->after)
        return NULL;
    AUTO_ROWS sqlite3_stmt *rows = db_query(
        "SELECT principal, workflow, profile, outcome, count(*) AS boxes, "
        "total(run_ms + ifnull(max(?1 - running_since, 0), 0)) AS run_ms, total(model) AS model, "
        "total(tools) AS tools, count(score) AS scores, total(score) AS score FROM ledger "
        "WHERE seq > ?2 AND seq <= ?3 AND principal = ifnull(?4, principal) AND "
        "workflow = ifnull(?5, workflow) AND profile = ifnull(?6, profile) AND "
        "created_at >= ?7 AND created_at < ?8 GROUP BY 1, 2, 3, 4",
        "iiisssii", now, filter->after, filter->after + ROWS_AT_ONCE, filter->principal,
        filter->workflow, filter->profile, filter->since, filter->until);
    filter->after += ROWS_AT_ONCE;
    json_t *sums = json_array();
    while (db_next_row(rows))
        json_array_append_new(sums, object_of(rows));
    return sums;
}
