#include "daemon/store/snapshots.h"

#include "daemon/store/db.h"

void store_put_snapshot(const char *id, const char *name, const json_t *record)
{
    db_write("INSERT INTO snapshots (id, name, record) VALUES (?1, ?2, ?3) "
             "ON CONFLICT (id) DO UPDATE SET name = ?2, record = ?3",
             "ssj", id, name, record);
}

void store_delete_snapshot(const char *id)
{
    db_write("DELETE FROM snapshots WHERE id = ?", "s", id);
}

json_t *store_find_snapshot(const char *name_or_id)
{
    return db_first_json(
        db_query("SELECT record FROM snapshots WHERE name = ?1 OR id = ?1 ORDER BY id = ?1", "s",
                 name_or_id));
}

json_t *store_next_snapshot(int64_t *after)
{
    return db_next_record(
        db_query("SELECT record, seq FROM snapshots WHERE seq > ? ORDER BY seq LIMIT 1", "i",
                 *after),
        after);
}

int64_t store_count_snapshots(void)
{
    return db_first_number(db_query("SELECT count(*) FROM snapshots", ""));
}

int64_t store_count_snapshots_starting(const char *prefix)
{
    return db_first_number(db_query(
        "SELECT count(*) FROM snapshots WHERE substr(name, 1, length(?1)) = ?1", "s", prefix));
}
