#include "daemon/store/exports.h"

#include "daemon/store/db.h"

struct export_mark store_get_export_mark(const char *signal)
{
    AUTO_ROWS sqlite3_stmt *rows =
        db_query("SELECT sent, lost FROM exports WHERE signal = ?", "s", signal);
    if (!db_next_row(rows))
        return (struct export_mark){0};
    return (struct export_mark){sqlite3_column_int64(rows, 0), sqlite3_column_int64(rows, 1)};
}

void store_put_export_mark(const char *signal, struct export_mark mark)
{
    db_write("INSERT OR REPLACE INTO exports (signal, sent, lost) VALUES (?, ?, ?)", "sii", signal,
             mark.sent, mark.lost);
}

int64_t store_export_end(void)
{
    return db_first_number(db_query("SELECT max(seq) FROM events", ""));
}

void store_export_events(int64_t after, export_visitor *visit, void *context)
{
    AUTO_ROWS sqlite3_stmt *rows =
        db_query("SELECT seq, time, type, source, box, session, workflow, principal, data, "
                 "traceparent "
                 "FROM events WHERE seq > ? ORDER BY seq",
                 "i", after);
    while (db_next_row(rows)) {
        AUTO_JSON json_t *data = db_json(rows, 8);
        const struct event_row event = {
            .time = sqlite3_column_int64(rows, 1),
            .type = db_text(rows, 2),
            .source = db_text(rows, 3),
            .box = db_text(rows, 4),
            .session = db_text(rows, 5),
            .workflow = db_text(rows, 6),
            .principal = db_text(rows, 7),
            .data = data,
            .traceparent = (const char *)sqlite3_column_text(rows, 9),
        };
        if (!visit(sqlite3_column_int64(rows, 0), &event, context))
            return;
    }
}

json_t *store_find_command_start(const char *box, int64_t process, int64_t before)
{
    AUTO_ROWS sqlite3_stmt *rows =
        db_query("SELECT data, traceparent FROM events INDEXED BY events_by_box "
                 "WHERE box = ? AND seq < ? AND type = 'command.started' "
                 "AND json_extract(data, '$.process') = ? ORDER BY seq DESC LIMIT 1",
                 "sii", box, before, process);
    if (!db_next_row(rows))
        return NULL;
    return json_pack("{s:o,s:s}", "data", db_json(rows, 0), "traceparent", db_text(rows, 1));
}
