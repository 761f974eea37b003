#include "daemon/store/budget.h"

#include "base/clock.h"
#include "daemon/store/db.h"

void store_put_budget(const char *key, const char *family, bool kept, const json_t *record)
{
    db_write("INSERT OR REPLACE INTO budgets VALUES (?, ?, ?, ?, ?)", "ssiij", key, family,
             (int64_t)kept, clock_wall_ms(), record);
}

json_t *store_find_budget(const char *key)
{
    return db_first_json(db_query("SELECT record FROM budgets WHERE key = ?", "s", key));
}

void store_forget_budgets(int64_t time)
{
    db_write("DELETE FROM budgets WHERE touched_at < ? AND NOT kept AND family NOT IN "
             "(SELECT coalesce(json_extract(CAST(record AS TEXT), '$.settings.family'), id) "
             "FROM boxes)",
             "i", time);
    db_write("DELETE FROM budget_failures WHERE key NOT IN (SELECT key FROM budgets)", "");
}

void store_add_reservation(int64_t id, const json_t *record)
{
    db_write("INSERT INTO budget_reservations VALUES (?, ?)", "ij", id, record);
}

void store_delete_reservation(int64_t id)
{
    db_write("DELETE FROM budget_reservations WHERE id = ?", "i", id);
}

json_t *store_take_reservation(void)
{
    static int64_t last;
    AUTO_ROWS sqlite3_stmt *rows = db_query(
        "SELECT record, id FROM budget_reservations WHERE id > ? ORDER BY id LIMIT 1", "i", last);
    if (!db_next_row(rows))
        return NULL;
    last = sqlite3_column_int64(rows, 1);
    json_t *record = db_json(rows, 0);
    store_delete_reservation(last);
    return record;
}

void store_note_failed_call(const char *key, const char *call, bool failed)
{
    db_write(failed ? "INSERT OR IGNORE INTO budget_failures VALUES (?, ?)"
                    : "DELETE FROM budget_failures WHERE key = ? AND call = ?",
             "ss", key, call);
}

bool store_has_failed_call(const char *key, const char *call)
{
    return db_has_row(
        db_query("SELECT 1 FROM budget_failures WHERE key = ? AND call = ?", "ss", key, call));
}
