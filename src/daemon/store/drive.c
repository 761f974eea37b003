#include "daemon/store/drive.h"

#include "base/mem.h"
#include "daemon/store/db.h"

void store_add_drive_version(const json_t *record, const char *content)
{
    db_write("INSERT INTO drive (path, version, content, record) VALUES (?, ?, ?, ?)", "sisj",
             json_text_at(record, "path", ""), json_integer_at(record, "version"), content, record);
}

json_t *store_find_drive_version(const char *path, int64_t version, char **content)
{
    AUTO_ROWS sqlite3_stmt *rows =
        db_query("SELECT record, content FROM drive WHERE path = ? AND version BETWEEN ? AND ? "
                 "ORDER BY version DESC LIMIT 1",
                 "sii", path, version, version ? version : INT64_MAX);
    if (!db_next_row(rows))
        return NULL;
    if (content)
        *content = mem_strdup(db_text(rows, 1));
    return db_json(rows, 0);
}

json_t *store_next_drive_path(const char *from, const char *after)
{
    /* No path has a control character, so none lies between `after` and this. */
    return db_first_json(
        db_query("SELECT record FROM drive WHERE path = "
                 "(SELECT min(path) FROM drive WHERE path >= max(?, ? || char(1))) "
                 "ORDER BY version DESC LIMIT 1",
                 "ss", from, after));
}

json_t *store_next_drive_version(const char *path, int64_t after)
{
    return db_first_json(
        db_query("SELECT record FROM drive WHERE path = ? AND version > ? ORDER BY version LIMIT 1",
                 "si", path, after));
}

static json_t *contents_of(const char *path)
{
    AUTO_ROWS sqlite3_stmt *rows =
        db_query("SELECT content FROM drive WHERE path = ? AND content IS NOT NULL", "s", path);
    json_t *contents = json_array();
    while (db_next_row(rows))
        json_array_append_new(contents, json_string(db_text(rows, 0)));
    return contents;
}

json_t *store_delete_drive_path(const char *path)
{
    json_t *contents = contents_of(path);
    db_write("DELETE FROM drive WHERE path = ?", "s", path);
    return contents;
}

/* A failure to read must not pass for "no", since the file would then be removed. */
bool store_has_drive_content(const char *content)
{
    AUTO_ROWS sqlite3_stmt *rows =
        db_query("SELECT count(*) FROM drive WHERE content = ?", "s", content);
    return !db_next_row(rows) || sqlite3_column_int64(rows, 0) > 0;
}

uint64_t store_get_drive_use(const char *family)
{
    return (uint64_t)db_first_number(
        db_query("SELECT bytes FROM drive_use WHERE family = ?", "s", family));
}

void store_add_drive_use(const char *family, uint64_t bytes)
{
    db_write("INSERT INTO drive_use (family, bytes) VALUES (?1, ?2) "
             "ON CONFLICT (family) DO UPDATE SET bytes = bytes + ?2",
             "si", family, (int64_t)bytes);
}
