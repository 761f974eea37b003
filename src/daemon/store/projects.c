#include "daemon/store/projects.h"

#include "daemon/store/db.h"

void store_put_project(const char *box_id, const json_t *record)
{
    db_write("INSERT INTO projects (id, record) VALUES (?1, ?2) "
             "ON CONFLICT (id) DO UPDATE SET record = ?2",
             "sj", box_id, record);
}

void store_delete_project(const char *box_id)
{
    db_write("DELETE FROM projects WHERE id = ?", "s", box_id);
}

json_t *store_find_project(const char *id_or_name)
{
    json_t *record =
        db_first_json(db_query("SELECT record FROM projects WHERE id = ?", "s", id_or_name));
    if (record)
        return record;
    return db_first_json(db_query("SELECT record FROM projects "
                                  "WHERE json_extract(record, '$.name') = ? ORDER BY seq DESC",
                                  "s", id_or_name));
}

json_t *store_next_project(int64_t *position)
{
    return db_next_record(
        db_query("SELECT record, seq FROM projects WHERE seq > ? ORDER BY seq LIMIT 1", "i",
                 *position),
        position);
}

bool store_needs_baseline(const char *id)
{
    return db_has_row(
        db_query("SELECT 1 FROM projects WHERE json_extract(record, '$.baseline') = ?1 UNION ALL "
                 "SELECT 1 FROM snapshots WHERE json_extract(record, '$.project') = ?1 LIMIT 1",
                 "s", id));
}
