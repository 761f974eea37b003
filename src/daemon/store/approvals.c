#include "daemon/store/approvals.h"

#include "base/mem.h"
#include "daemon/store/db.h"

void store_add_approval(const json_t *record, const char *digest, int64_t asked_at)
{
    db_write("INSERT INTO approvals (id, box, principal, digest, asked_at, waiting, holds_until,"
             " record) VALUES (?, ?, ?, ?, ?, 1, 0, ?)",
             "ssssij", json_text_at(record, "id", ""), json_text_at(record, "box", ""),
             json_text_at(record, "principal", ""), digest, asked_at, record);
}

void store_settle_approval(const json_t *record, int64_t holds_until)
{
    db_write("UPDATE approvals SET waiting = 0, holds_until = ?, record = ? WHERE id = ?", "ijs",
             holds_until, record, json_text_at(record, "id", ""));
}

json_t *store_find_approval(const char *id)
{
    return db_first_json(db_query("SELECT record FROM approvals WHERE id = ?", "s", id));
}

char *store_standing_approval(const char *digest, int64_t now)
{
    AUTO_ROWS sqlite3_stmt *rows = db_query(
        "SELECT id FROM approvals WHERE digest = ? AND holds_until > 0 AND holds_until > ?", "si",
        digest, now);
    return db_next_row(rows) ? mem_strdup(db_text(rows, 0)) : NULL;
}

bool store_approval_stands(const char *id, int64_t now)
{
    return db_has_row(
        db_query("SELECT 1 FROM approvals WHERE id = ? AND holds_until > ?", "si", id, now));
}

int64_t store_count_approvals(const char *box, int64_t since)
{
    return db_first_number(db_query("SELECT count(*) FROM approvals WHERE box = ? AND asked_at > ?",
                                    "si", box, since));
}

void store_forget_approvals(int64_t before)
{
    db_write("DELETE FROM approvals WHERE seq IN"
             " (SELECT seq FROM approvals WHERE asked_at < ? LIMIT 100)",
             "i", before);
}

#define NEXT_APPROVAL(condition)                                                                   \
    "SELECT record, seq FROM approvals WHERE " condition " seq > ?1"                               \
    " AND (?2 IS NULL OR box = ?2) AND (?3 IS NULL OR principal = ?3) ORDER BY seq LIMIT 1"

json_t *store_next_approval(struct approval_filter *filter)
{
    return db_next_record(db_query(filter->all ? NEXT_APPROVAL("") : NEXT_APPROVAL("waiting AND"),
                                   "iss", filter->after, filter->box, filter->principal),
                          &filter->after);
}
