#include "daemon/store/memory.h"

#include "base/clock.h"
#include "base/mem.h"
#include "base/text.h"
#include "daemon/store/db.h"

#include <openssl/sha.h>
#include <string.h>

/* One word for the index, whatever the text. It ends in a digit, which no stemmer takes off. */
static char *word_for(char kind, const char *text)
{
    uint8_t digest[SHA256_DIGEST_LENGTH];
    SHA256((const uint8_t *)text, strlen(text), digest);
    AUTO_BUF struct buf hex = {.max = 2 * sizeof digest};
    text_hex_encode(&hex, slice_of(digest, 24));
    return mem_format("%c%s0", kind, buf_str(&hex));
}

static char *scope_word(const json_t *scope)
{
    AUTO_FREE char *text = json_dumps(scope, JSON_COMPACT | JSON_SORT_KEYS);
    return word_for('s', text);
}

void store_add_memory(const json_t *entry)
{
    const json_t *scope = json_object_get(entry, "scope");
    const json_t *writer = json_object_get(entry, "provenance");
    const char *principal = json_text_at(scope, "principal", "");
    AUTO_FREE char *own = scope_word(scope);
    AUTO_FREE char *principals = word_for('p', principal);
    AUTO_FREE char *realm = mem_format("%s %s", own, principals);
    AUTO_JSON json_t *record = json_copy((json_t *)entry);
    json_object_del(record, "text");
    db_write(
        "INSERT INTO memories (id, scope, principal, workflow, project, risk, session, "
        "untrusted, expires_at, record, realm, text) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        "sssssssiijss", json_text_at(entry, "id", ""), own, principal,
        json_text_at(writer, "workflow", NULL), json_text_at(scope, "project", NULL),
        json_text_at(scope, "risk", NULL), json_text_at(writer, "session", NULL),
        (int64_t)json_is_true(json_object_get(writer, "untrusted")),
        json_integer_at(entry, "expires_at"), record, realm, json_text_at(entry, "text", ""));
}

static json_t *entry_in(sqlite3_stmt *rows)
{
    json_t *entry = db_json(rows, 0);
    json_object_set_new(entry, "text", json_string(db_text(rows, 1)));
    return entry;
}

json_t *store_find_memory(const char *id)
{
    AUTO_ROWS sqlite3_stmt *rows =
        db_query("SELECT record, text FROM memories WHERE id = ? AND expires_at > ?", "si", id,
                 clock_wall_ms());
    return db_next_row(rows) ? entry_in(rows) : NULL;
}

void store_delete_memory(const char *id)
{
    db_write("DELETE FROM memories WHERE id = ?", "s", id);
    db_scrub();
}

#define OF_SESSION "FROM memories WHERE session = ?1 AND (?2 IS NULL OR principal = ?2)"

int64_t store_purge_memories(const char *session, const char *principal)
{
    int64_t count = db_first_number(db_query("SELECT count(*) " OF_SESSION " AND expires_at > ?3",
                                             "ssi", session, principal, clock_wall_ms()));
    db_write("DELETE " OF_SESSION, "ss", session, principal);
    db_scrub();
    return count;
}

int64_t store_count_memories_in(const json_t *scope)
{
    AUTO_FREE char *word = scope_word(scope);
    return db_first_number(
        db_query("SELECT count(*) FROM memories WHERE scope = ? AND expires_at > ?", "si", word,
                 clock_wall_ms()));
}

int64_t store_count_memories_of(const char *principal)
{
    return db_first_number(
        db_query("SELECT count(*) FROM memories WHERE principal = ? AND expires_at > ?", "si",
                 principal, clock_wall_ms()));
}

/* Each word is a quoted string in a query of its own, so none is ever taken for syntax. */
static json_t *queries_for(const json_t *words, const char *realm)
{
    json_t *queries = json_array();
    for (size_t i = 0; i < json_array_size(words); i++)
        json_array_append_new(queries, json_sprintf("%s%s%stext:\"%s\"", realm ? "realm:" : "",
                                                    realm ? realm : "", realm ? " AND " : "",
                                                    json_string_value(json_array_get(words, i))));
    return queries;
}

#define SELECTED                                                                                   \
    " (?1 IS NULL OR scope = ?1) AND (?2 IS NULL OR principal = ?2) AND"                           \
    " (?3 IS NULL OR workflow = ?3) AND (?4 IS NULL OR project = ?4) AND"                          \
    " (?5 IS NULL OR risk = ?5) AND (?6 IS NULL OR session = ?6) AND"                              \
    " expires_at > ?7 AND NOT (?10 AND untrusted) "
#define PAGE " seq DESC LIMIT ?8 OFFSET ?9"

/* Not FTS5's own ranking: that rests on how common a word is in every scope. */
static const char SEARCH[] =
    "SELECT record, text FROM (SELECT memory_words.rowid AS found, count(*) AS hits"
    " FROM json_each(?11) AS query CROSS JOIN memory_words WHERE memory_words MATCH query.value"
    " GROUP BY found) CROSS JOIN memories ON seq = found WHERE" SELECTED "ORDER BY hits DESC," PAGE;
static const char LIST_SCOPE[] =
    "SELECT record, text FROM memories WHERE scope = ?1 AND" SELECTED "ORDER BY" PAGE;
static const char LIST[] = "SELECT record, text FROM memories WHERE" SELECTED "ORDER BY" PAGE;

json_t *store_select_memories(const struct memory_filter *filter, const json_t *words,
                              int64_t offset, int64_t limit)
{
    AUTO_FREE char *scope = filter->scope ? scope_word(filter->scope) : NULL;
    AUTO_FREE char *principals = filter->principal ? word_for('p', filter->principal) : NULL;
    AUTO_JSON json_t *queries = queries_for(words, scope ? scope : principals);
    const char *listing = scope ? LIST_SCOPE : LIST;
    AUTO_ROWS sqlite3_stmt *rows = db_query(
        words ? SEARCH : listing, words ? "ssssssiiiij" : "ssssssiiii", scope, filter->principal,
        filter->workflow, filter->project, filter->risk, filter->session, clock_wall_ms(), limit,
        offset, (int64_t)filter->trusted_only, queries);
    json_t *entries = json_array();
    while (db_next_row(rows))
        json_array_append_new(entries, entry_in(rows));
    return entries;
}

bool store_forget_memories(void)
{
    int64_t now = clock_wall_ms();
    if (!db_first_number(
            db_query("SELECT EXISTS (SELECT 1 FROM memories WHERE expires_at <= ?)", "i", now)))
        return false;
    db_write("DELETE FROM memories WHERE seq IN "
             "(SELECT seq FROM memories WHERE expires_at <= ? LIMIT 50)",
             "i", now);
    db_scrub();
    return true;
}
