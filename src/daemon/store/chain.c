#include "daemon/store/chain.h"

#include "base/mem.h"
#include "base/text.h"
#include "daemon/store/db.h"
#include "daemon/store/schema/timeline.h"

#include <inttypes.h>
#include <string.h>

enum { BATCH = 2000 };

struct link {
    int64_t seq; /* 0 if there is none, or it is malformed */
    uint8_t hash[CHAIN_HASH_SIZE];
};

struct ends {
    int64_t base, head;
    struct link base_link, head_link;
};

static struct link link_at(sqlite3_stmt *rows, int column)
{
    const void *blob = sqlite3_column_blob(rows, column);
    struct slice bytes = slice_of(blob, (size_t)sqlite3_column_bytes(rows, column));
    struct link link = {0};
    uint64_t seq;
    if (slice_take_uint(&bytes, sizeof seq, &seq) && bytes.len == CHAIN_HASH_SIZE) {
        link.seq = (int64_t)seq;
        memcpy(link.hash, bytes.ptr, CHAIN_HASH_SIZE);
    }
    return link;
}

static bool links_equal(struct link a, struct link b)
{
    return a.seq == b.seq && memcmp(a.hash, b.hash, CHAIN_HASH_SIZE) == 0;
}

static struct link link_of(int64_t seq)
{
    AUTO_ROWS sqlite3_stmt *rows = db_query("SELECT link FROM events WHERE seq = ?", "i", seq);
    return db_next_row(rows) ? link_at(rows, 0) : (struct link){0};
}

static json_t *link_text(struct link link)
{
    AUTO_BUF struct buf text = {.max = 128};
    buf_printf(&text, "%" PRId64 ":", link.seq);
    text_hex_encode(&text, slice_of(link.hash, CHAIN_HASH_SIZE));
    return json_string(buf_str(&text));
}

static struct ends read_ends(void)
{
    AUTO_ROWS sqlite3_stmt *rows =
        db_query("SELECT base, head, base_link, head_link FROM chain", "");
    if (!db_next_row(rows))
        return (struct ends){0};
    return (struct ends){sqlite3_column_int64(rows, 0), sqlite3_column_int64(rows, 1),
                         link_at(rows, 2), link_at(rows, 3)};
}

/* Neighbours with the same problem are one. `was` is where a moved event used to be. */
static void note(struct chain_check *check, const char *problem, int64_t first, int64_t last,
                 int64_t was)
{
    check->problems = check->problems ? check->problems : json_array();
    json_t *before = json_array_get(check->problems, json_array_size(check->problems) - 1);
    uint64_t distance = (uint64_t)first - (uint64_t)json_integer_at(before, "first");
    if (strcmp(json_text_at(before, "problem", ""), problem) == 0 &&
        (uint64_t)json_integer_at(before, "last") + 1 == (uint64_t)first &&
        (!was || (uint64_t)json_integer_at(before, "was") + distance == (uint64_t)was))
        json_object_set_new(before, "last", json_integer(last));
    else if (++check->problem_count <= CHAIN_MAX_PROBLEMS)
        json_array_append_new(check->problems,
                              json_pack("{s:s,s:I,s:I,s:o*}", "problem", problem, "first",
                                        (json_int_t)first, "last", (json_int_t)last, "was",
                                        was ? json_integer(was) : NULL));
}

static void check_event(struct chain_check *check, const struct ends *ends, sqlite3_stmt *row)
{
    int64_t seq = sqlite3_column_int64(row, 0);
    struct link stored = link_at(row, 1), previous = link_at(row, 2), due = link_at(row, 3);
    if (seq - 1 > check->at && check->at < ends->head)
        note(check, "removed", check->at + 1, seq <= ends->head ? seq - 1 : ends->head, 0);
    /* Without the hash before it, its own proves nothing; and that loss has been noted. */
    bool can_be_hashed = seq - 1 == ends->base || previous.seq == seq - 1;
    if (stored.seq && stored.seq != seq)
        note(check, "moved", seq, seq, stored.seq);
    else if (!stored.seq || seq > ends->head)
        note(check, "added", seq, seq, 0);
    else if ((can_be_hashed && !links_equal(stored, due)) ||
             (seq == ends->head && !links_equal(stored, ends->head_link)))
        note(check, "edited", seq, seq, 0);
    check->at = seq;
    check->events++;
}

/* Returns whether there are no more up to `last`. */
static bool check_batch(struct chain_check *check, const struct ends *ends, int64_t last)
{
    if (check->at < ends->base)
        check->at = ends->base;
    AUTO_ROWS sqlite3_stmt *rows = db_query(
        "SELECT seq, link, previous, event_link(previous, " EVENT_COLUMNS ") FROM (SELECT *, "
        "iif(seq - 1 = ?1, (SELECT base_link FROM chain), "
        "(SELECT link FROM events WHERE seq = e.seq - 1)) AS previous FROM events e) "
        "WHERE seq > ?2 AND seq <= ?3 ORDER BY seq LIMIT ?4",
        "iiii", ends->base, check->at, last, (int64_t)BATCH);
    int count = 0;
    for (; db_next_row(rows); count++)
        check_event(check, ends, rows);
    return count < BATCH;
}

/* Retention says in the chain itself how far it went, so that nothing else can pass for it. */
static void check_base(struct chain_check *check, const struct ends *ends)
{
    AUTO_ROWS sqlite3_stmt *rows = db_query(
        "SELECT data FROM events WHERE type = '" EVENT_PRUNED "' ORDER BY seq DESC LIMIT 1", "");
    AUTO_JSON json_t *data = db_next_row(rows) ? db_json(rows, 0) : NULL;
    int64_t through = json_integer_at(data, "through");
    if (ends->base_link.seq && through < ends->base)
        note(check, "removed", through + 1, ends->base, 0);
    AUTO_ROWS sqlite3_stmt *early =
        db_query("SELECT seq FROM events WHERE seq <= ? ORDER BY seq LIMIT ?", "ii", ends->base,
                 (int64_t)BATCH);
    while (db_next_row(early))
        note(check, "added", sqlite3_column_int64(early, 0), sqlite3_column_int64(early, 0), 0);
}

bool chain_check_step(struct chain_check *check)
{
    struct ends ends = read_ends();
    if (!check->at)
        check_base(check, &ends);
    if (!check_batch(check, &ends, INT64_MAX))
        return false;
    if (check->at < ends.head)
        note(check, "removed", check->at + 1, ends.head, 0);
    return true;
}

void chain_check_head(struct chain_check *check, int64_t seq, struct slice hash)
{
    struct ends ends = read_ends();
    struct link link = seq == ends.base ? ends.base_link : link_of(seq);
    if (seq == 0) /* the head of no events, with which every chain begins */
        return;
    if (seq < ends.base)
        note(check, "head_expired", seq, seq, 0);
    else if (link.seq != seq)
        note(check, "head_missing", seq, seq, 0);
    else if (hash.len != CHAIN_HASH_SIZE || memcmp(link.hash, hash.ptr, hash.len) != 0)
        note(check, "head_differs", seq, seq, 0);
}

json_t *chain_describe(void)
{
    struct ends ends = read_ends();
    return json_pack("{s:I,s:o}", "first", (json_int_t)ends.base + (ends.base < INT64_MAX), "head",
                     link_text(ends.head_link));
}

/* The newest always stays. Room is left for the event that tells of this. */
static int64_t last_due(const struct ends *ends, int64_t time, int64_t most)
{
    int64_t surplus = ends->head - ends->base > most ? ends->head - most + 1 : 0, last = 0;
    AUTO_ROWS sqlite3_stmt *rows =
        db_query("SELECT seq, time FROM events WHERE seq > ? AND seq < ? ORDER BY seq LIMIT ?",
                 "iii", ends->base, ends->head, (int64_t)BATCH);
    while (db_next_row(rows) &&
           (sqlite3_column_int64(rows, 0) <= surplus || sqlite3_column_int64(rows, 1) < time))
        last = sqlite3_column_int64(rows, 0);
    return last;
}

json_t *chain_prune(int64_t time, int64_t most)
{
    struct ends ends = read_ends();
    int64_t last = last_due(&ends, time, most);
    if (!last)
        return NULL;
    /* The evidence goes, so what it showed is written down. */
    struct chain_check check = {0};
    check_base(&check, &ends);
    check_batch(&check, &ends, last);
    json_t *data =
        json_pack("{s:I,s:I,s:o,s:o*}", "count", (json_int_t)check.events, "through",
                  (json_int_t)last, "head", link_text(link_of(last)), "problems", check.problems);
    db_write("UPDATE chain SET base = ?1, base_link = (SELECT link FROM events WHERE seq = ?1)",
             "i", last);
    db_write("DELETE FROM events WHERE seq <= ?", "i", last);
    db_write("DELETE FROM spans WHERE span < ? >> 10", "i", last);
    return data;
}
