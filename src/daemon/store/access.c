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
    return db_next_record(
        db_query("SELECT record, seq FROM keys WHERE seq > ? ORDER BY seq LIMIT 1", "i", *after),
        after);
}

void store_put_loopback_port(uint16_t port)
{
    db_write("INSERT OR REPLACE INTO settings (name, value) VALUES ('loopback_port', ?)", "i",
             (int64_t)port);
}

uint16_t store_get_loopback_port(void)
{
    return (uint16_t)db_first_number(
        db_query("SELECT value FROM settings WHERE name = 'loopback_port'", ""));
}
