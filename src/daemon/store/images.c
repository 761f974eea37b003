#include "daemon/store/images.h"

#include "daemon/store/db.h"

void store_put_image(const char *id, const json_t *record)
{
    db_write("INSERT INTO images (id, record) VALUES (?1, ?2) "
             "ON CONFLICT (id) DO UPDATE SET record = ?2",
             "sj", id, record);
}

void store_delete_image(const char *id)
{
    db_write("DELETE FROM images WHERE id = ?", "s", id);
    db_write("DELETE FROM image_names WHERE image = ?", "s", id);
    db_write("DELETE FROM build_steps WHERE image = ?", "s", id);
}

json_t *store_find_image(const char *prefix, bool *ambiguous)
{
    AUTO_ROWS sqlite3_stmt *rows =
        db_query("SELECT record FROM images WHERE id >= ?1 AND id < ?1 || 'g'", "s", prefix);
    json_t *record = db_next_row(rows) ? db_json(rows, 0) : NULL;
    *ambiguous = record && db_next_row(rows);
    return record;
}

json_t *store_next_image(int64_t *after)
{
    return db_next_record(
        db_query("SELECT record, seq FROM images WHERE seq > ? ORDER BY seq LIMIT 1", "i", *after),
        after);
}

void store_put_image_name(const char *name, const char *id)
{
    db_write("INSERT OR REPLACE INTO image_names (name, image) VALUES (?, ?)", "ss", name, id);
}

void store_delete_image_name(const char *name)
{
    db_write("DELETE FROM image_names WHERE name = ?", "s", name);
}

json_t *store_find_image_by_name(const char *name)
{
    return db_first_json(db_query(
        "SELECT record FROM image_names JOIN images ON id = image WHERE name = ?", "s", name));
}

json_t *store_image_names(const char *id)
{
    AUTO_ROWS sqlite3_stmt *rows =
        db_query("SELECT name FROM image_names WHERE image = ? ORDER BY name", "s", id);
    json_t *names = json_array();
    while (db_next_row(rows))
        json_array_append_new(names, json_string(db_text(rows, 0)));
    return names;
}

bool store_has_snapshot_named(const char *name)
{
    return db_has_row(db_query("SELECT 1 FROM snapshots WHERE name = ?1 OR id = ?1", "s", name));
}

void store_put_build_step(const char *key, const char *id)
{
    db_write("INSERT OR REPLACE INTO build_steps (key, image) VALUES (?, ?)", "ss", key, id);
}

json_t *store_find_image_by_step(const char *key)
{
    return db_first_json(db_query(
        "SELECT record FROM build_steps JOIN images ON id = image WHERE key = ?", "s", key));
}

void store_forget_build_steps(void)
{
    db_write("DELETE FROM build_steps", "");
}
