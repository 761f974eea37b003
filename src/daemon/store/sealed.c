#include "daemon/store/sealed.h"

#include "base/clock.h"
#include "base/mem.h"
#include "daemon/store/db.h"

static bool exists(const char *name)
{
    return db_has_row(db_query("SELECT 1 FROM sealed WHERE name = ?", "s", name));
}

void sealed_put(const char *name, struct slice bytes)
{
    if (exists(name))
        db_scrub();
    db_write("INSERT INTO sealed (name, created_at, updated_at, bytes) VALUES (?1, ?2, ?2, ?3) "
             "ON CONFLICT (name) DO UPDATE SET updated_at = ?2, bytes = ?3",
             "sib", name, clock_wall_ms(), bytes);
}

bool sealed_delete(const char *name)
{
    if (!exists(name))
        return false;
    db_write("DELETE FROM sealed WHERE name = ?", "s", name);
    db_scrub();
    return true;
}

void sealed_recover(void)
{
    db_scrub();
}

bool sealed_get(const char *name, struct buf *bytes)
{
    AUTO_ROWS sqlite3_stmt *rows = db_query("SELECT bytes FROM sealed WHERE name = ?", "s", name);
    if (!db_next_row(rows))
        return false;
    const void *blob = sqlite3_column_blob(rows, 0);
    buf_append(bytes, blob, (size_t)sqlite3_column_bytes(rows, 0));
    return true;
}

char *sealed_any_name(void)
{
    AUTO_ROWS sqlite3_stmt *rows = db_query("SELECT min(name) FROM sealed", "");
    return db_next_row(rows) && *db_text(rows, 0) ? mem_strdup(db_text(rows, 0)) : NULL;
}

json_t *sealed_list(const char *prefix, const char *after, size_t limit)
{
    AUTO_ROWS sqlite3_stmt *rows =
        db_query("SELECT substr(name, length(?1) + 1), created_at, updated_at FROM sealed "
                 "WHERE name > ?1 || ?2 AND instr(name, ?1) = 1 ORDER BY name LIMIT ?3",
                 "ssi", prefix, after, (int64_t)limit);
    json_t *items = json_array();
    while (db_next_row(rows))
        json_array_append_new(
            items, json_pack("{s:s,s:s,s:s}", "name", db_text(rows, 0), "created_at",
                             clock_format(sqlite3_column_int64(rows, 1)).text, "updated_at",
                             clock_format(sqlite3_column_int64(rows, 2)).text));
    return items;
}
