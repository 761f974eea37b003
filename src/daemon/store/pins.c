#include "daemon/store/pins.h"

#include "base/clock.h"
#include "daemon/store/db.h"

enum { HELD_KEPT = 8 };

enum pin_state store_pin_state(const char *server, const char *digest)
{
    AUTO_ROWS sqlite3_stmt *rows = db_query(
        "SELECT accepted_at FROM tool_pins WHERE server = ? AND digest = ?", "ss", server, digest);
    return !db_next_row(rows)              ? PIN_UNKNOWN
           : sqlite3_column_int64(rows, 0) ? PIN_ACCEPTED
                                           : PIN_HELD;
}

void store_add_pin(const char *server, const char *digest, const json_t *tools, const char *box,
                   bool accepted)
{
    db_write("INSERT INTO tool_pins (server, digest, tools, box, seen_at) VALUES (?, ?, ?, ?, ?)",
             "ssjsi", server, digest, tools, box, clock_wall_ms());
    if (accepted)
        store_accept_pin(server, digest);
    db_write("DELETE FROM tool_pins WHERE seq IN (SELECT seq FROM tool_pins WHERE server = ? AND"
             " accepted_at IS NULL ORDER BY seq DESC LIMIT -1 OFFSET ?)",
             "si", server, (int64_t)HELD_KEPT);
}

void store_accept_pin(const char *server, const char *digest)
{
    db_write("UPDATE tool_pins SET accepted_at = ? WHERE server = ? AND digest = ?", "iss",
             clock_wall_ms(), server, digest);
}

json_t *store_accepted_tools(const char *server)
{
    return db_first_json(
        db_query("SELECT tools FROM tool_pins WHERE server = ? AND accepted_at IS NOT NULL"
                 " ORDER BY accepted_at DESC LIMIT 1",
                 "s", server));
}

json_t *store_next_pin(const char *server, int64_t *after)
{
    AUTO_ROWS sqlite3_stmt *rows =
        db_query("SELECT seq, server, digest, tools, box, seen_at, accepted_at FROM tool_pins"
                 " WHERE seq > ?1 AND (?2 IS NULL OR server = ?2) ORDER BY seq LIMIT 1",
                 "is", *after, server);
    if (!db_next_row(rows))
        return NULL;
    *after = sqlite3_column_int64(rows, 0);
    int64_t accepted_at = sqlite3_column_int64(rows, 6);
    return json_pack("{s:s,s:s,s:o,s:s,s:s,s:s?}", "server", db_text(rows, 1), "digest",
                     db_text(rows, 2), "tools", db_json(rows, 3), "box", db_text(rows, 4),
                     "seen_at", clock_format(sqlite3_column_int64(rows, 5)).text, "accepted_at",
                     accepted_at ? (const char *)clock_format(accepted_at).text : NULL);
}
