#include "daemon/store/store.h"

#include "base/mem.h"
#include "daemon/store/db.h"

int store_open(struct err *e)
{
    return db_open(e);
}

struct flush *store_flush(struct task *owner, struct err *e)
{
    return db_flush(owner, e);
}

int store_commit(struct err *e)
{
    return db_commit(e);
}

void store_put_box(const struct box_row *row)
{
    db_write(
        "INSERT INTO boxes (id, name, state, session, workflow, request_key, ended_at, record) "
        "VALUES (?1, ?2, ?3, ?4, ?5, ?6, nullif(?7, 0), ?8) ON CONFLICT (id) DO UPDATE SET "
        "name = ?2, state = ?3, request_key = ?6, ended_at = nullif(?7, 0), record = ?8",
        "ssssssij", row->id, row->name, row->state, row->session, row->workflow, row->request_key,
        row->ended_at, row->record);
}

/* '0' is the next character after '/'. */
#define IN_JOURNAL                                                                                 \
    "name > '" STORE_JOURNAL "' || ?1 || '/' AND name < '" STORE_JOURNAL "' || ?1 || '0'"

char *store_last_step(const char *box)
{
    AUTO_ROWS sqlite3_stmt *rows =
        db_query("SELECT substr(name, length('" STORE_JOURNAL
                 "' || ?1) + 2) FROM sealed WHERE " IN_JOURNAL " ORDER BY name DESC LIMIT 1",
                 "s", box);
    return db_next_row(rows) ? mem_strdup(db_text(rows, 0)) : NULL;
}

void store_delete_box(const char *id)
{
    db_write("DELETE FROM boxes WHERE id = ?", "s", id);
    db_write("DELETE FROM processes WHERE box = ?", "s", id);
    db_write("DELETE FROM outputs WHERE box = ?", "s", id);
    db_write("DELETE FROM traffic WHERE box = ?", "s", id);
    AUTO_FREE char *step = store_last_step(id);
    if (step) {
        db_write("DELETE FROM sealed WHERE " IN_JOURNAL, "s", id);
        db_scrub();
    }
}

json_t *store_find_box(const char *id)
{
    return db_first_json(db_query("SELECT record FROM boxes WHERE id = ?", "s", id));
}

json_t *store_find_box_by_name(const char *name, const char *principal, bool or_keyless)
{
    return db_first_json(db_query(
        "SELECT record FROM boxes WHERE name = ? AND "
        "(json_extract(record, '$.settings.principal') = ? OR "
        "(? AND json_extract(record, '$.settings.key') IS NULL)) ORDER BY seq DESC LIMIT 1",
        "ssi", name, principal, (int64_t)or_keyless));
}

json_t *store_find_box_by_key(const char *request_key)
{
    return db_first_json(
        db_query("SELECT record FROM boxes WHERE request_key = ?", "s", request_key));
}

json_t *store_next_box(struct box_filter *filter)
{
#define NEXT_BOX(condition)                                                                        \
    "SELECT record, seq FROM boxes WHERE " condition "seq > ?1 AND session = ifnull(?2, session) " \
    "AND workflow = ifnull(?3, workflow) AND "                                                     \
    "(?4 IS NULL OR json_extract(record, '$.settings.principal') = ?4) ORDER BY seq LIMIT 1"
    return db_next_record(
        db_query(filter->with_ended ? NEXT_BOX("") : NEXT_BOX("state <> 'ended' AND "), "isss",
                 filter->after, filter->session, filter->workflow, filter->principal),
        &filter->after);
}

json_t *store_box_ended_before(int64_t time)
{
    return db_first_json(
        db_query("SELECT record FROM boxes WHERE ended_at < ? LIMIT 1", "i", time));
}

void store_put_traffic(const char *box, const json_t *record)
{
    db_write("INSERT OR REPLACE INTO traffic (box, record) VALUES (?, ?)", "sj", box, record);
}

json_t *store_get_traffic(const char *box)
{
    return db_first_json(db_query("SELECT record FROM traffic WHERE box = ?", "s", box));
}

void store_put_process(const char *box, int64_t id, bool running, const json_t *record)
{
    db_write("INSERT OR REPLACE INTO processes (box, id, running, record) VALUES (?, ?, ?, ?)",
             "siij", box, id, (int64_t)running, record);
}

void store_delete_process(const char *box, int64_t id)
{
    db_write("DELETE FROM processes WHERE box = ? AND id = ?", "si", box, id);
}

void store_forget_processes(const char *box, int64_t first, int64_t end)
{
    db_write("DELETE FROM processes WHERE box = ? AND id >= ? AND id < ? AND NOT running", "sii",
             box, first, end);
}

json_t *store_next_process(const char *box, int64_t after, bool with_ended)
{
    return db_first_json(db_query("SELECT record FROM processes WHERE box = ? AND id > ? AND "
                                  "(running OR ?) ORDER BY id LIMIT 1",
                                  "sii", box, after, (int64_t)with_ended));
}

int64_t store_last_process(const char *box)
{
    return db_first_number(db_query("SELECT max(id) FROM processes WHERE box = ?", "s", box));
}

void store_put_output(const char *box, int lane, uint64_t start, struct slice bytes)
{
    db_write("INSERT OR REPLACE INTO outputs (box, lane, start, bytes) VALUES (?, ?, ?, ?)", "siib",
             box, (int64_t)lane, (int64_t)start, bytes);
}

bool store_get_output(const char *box, int lane, uint64_t *start, struct buf *bytes)
{
    AUTO_ROWS sqlite3_stmt *rows = db_query(
        "SELECT start, bytes FROM outputs WHERE box = ? AND lane = ?", "si", box, (int64_t)lane);
    if (!db_next_row(rows))
        return false;
    *start = (uint64_t)sqlite3_column_int64(rows, 0);
    const void *blob = sqlite3_column_blob(rows, 1);
    return buf_append(bytes, blob, (size_t)sqlite3_column_bytes(rows, 1));
}
