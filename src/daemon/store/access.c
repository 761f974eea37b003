#include "daemon/store/access.h"

#include "daemon/store/db.h"

int64_t store_add_key(const char *id, const json_t *record)
{
    db_write("INSERT INTO keys (id, record) VALUES (?, ?)", "sj", id, record);
    return db_first_number(db_query("SELECT seq FROM keys WHERE id = ?", "s", id));
}

void store_delete_key(const char *id)
{
    db_write("DELETE FROM keys WHERE id = ?", "s", id);
}

json_t *store_next_key(int64_t *after)
{
    AUTO_ROWS sqlite3_stmt *rows =
        db_query("SELECT record, seq FROM keys WHERE seq > ? ORDER BY seq LIMIT 1", "i", *after);
    if (!db_next_row(rows))
        return NULL;
    *after = sqlite3_column_int64(rows, 1);
    return db_json(rows, 0);
}

void store_put_loopback_port(uint16_t port)
{
    db_write("INSERT OR REPLACE INTO settings (name, value) VALUES ('loopback_port', ?)", "i",
             (int64_t)port);
}

uint16_t store_get_loopback_port(void)
{
    AUTO_ROWS sqlite3_stmt *rows =
        db_query("SELECT value FROM settings WHERE name = 'loopback_port'", "");
    return db_next_row(rows) ? (uint16_t)sqlite3_column_int(rows, 0) : 0;
}
