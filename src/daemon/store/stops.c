#include "daemon/store/stops.h"

#include "daemon/store/db.h"

void store_add_stop(const json_t *record)
{
    db_write("INSERT INTO stops (id, record) VALUES (?, ?)", "sj", json_text_at(record, "id", ""),
             record);
}

void store_delete_stop(const char *id)
{
    db_write("DELETE FROM stops WHERE id = ?", "s", id);
}

json_t *store_get_stops(void)
{
    AUTO_ROWS sqlite3_stmt *rows = db_query("SELECT record FROM stops ORDER BY seq", "");
    AUTO_JSON json_t *all = json_array();
    int status = SQLITE_ERROR;
    while (rows && (status = sqlite3_step(rows)) == SQLITE_ROW)
        json_array_append_new(all, db_json(rows, 0));
    return status == SQLITE_DONE ? json_incref(all) : NULL;
}
