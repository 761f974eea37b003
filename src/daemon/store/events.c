/* Adding events, and searching them. Each part of a filter has an index, which gives the next
 * event that suits that part; the search leaps from one to the other until they agree. SQLite would
 * pick one index and test every event that it lists. A search from the newest is the same one, over
 * the negatives of the events' numbers. */
#include "daemon/store/store.h"

#include "base/clock.h"
#include "base/mem.h"
#include "daemon/store/db.h"
#include "daemon/store/schema/timeline.h"

#include <string.h>

enum { MAX_TYPES = 128, MAX_PARTS = 5, SEEKS_IN_A_TURN = 4000 };

static const int64_t NONE = INT64_MAX, NOT_SOUGHT = INT64_MIN;

#define NEXT_SEQ                                                                                   \
    "max(ifnull((SELECT head FROM chain), 0), ifnull((SELECT max(seq) FROM events), 0)) + 1"
#define GIVEN_COLUMNS "?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10"

void store_add_event(const struct event_row *row)
{
    /* From the head that was noted, so that a removed tail stays a gap. */
    db_write("INSERT INTO events (" EVENT_COLUMNS ", link) VALUES (" NEXT_SEQ ", " GIVEN_COLUMNS
             ", event_link((SELECT head_link FROM chain), " NEXT_SEQ ", " GIVEN_COLUMNS "))",
             "isssssssjs", row->time, row->type, row->source, row->box, row->session, row->workflow,
             row->principal, row->names_box, row->data, row->traceparent);
    db_write("UPDATE chain SET (head, head_link) = "
             "(SELECT seq, link FROM events ORDER BY seq DESC LIMIT 1)",
             "");
}

/* A value of one column, and the first event with it that the search has not passed. */
struct posting {
    const char *sql, *value;
    int64_t next;
};

struct search {
    const struct event_filter *filter;
    struct posting parts[MAX_PARTS];
    size_t part_count;
    bool has_prefix;
    json_t *type_names; /* those with the prefix, of which any will do */
    struct posting types[MAX_TYPES];
    int64_t span_end; /* up to here, the times may suit */
    unsigned seeks;
};

#define NEXT_WITH(s, column)                                                                       \
    ((s)->filter->newest_first                                                                     \
         ? "SELECT -seq FROM events WHERE " column " = ? AND seq <= -? ORDER BY seq DESC LIMIT 1"  \
         : "SELECT seq FROM events WHERE " column " = ? AND seq >= ? ORDER BY seq LIMIT 1")

static int64_t first_or_none(struct search *s, sqlite3_stmt *query)
{
    AUTO_ROWS sqlite3_stmt *rows = query;
    s->seeks++;
    return db_next_row(rows) ? sqlite3_column_int64(rows, 0) : NONE;
}

static int64_t seek(struct search *s, struct posting *p, int64_t from)
{
    if (p->next < from)
        p->next = first_or_none(s, db_query(p->sql, "si", p->value, from));
    return p->next;
}

static int64_t seek_any_type(struct search *s, int64_t from)
{
    int64_t next = NONE;
    for (size_t i = 0; i < json_array_size(s->type_names); i++)
        if (seek(s, &s->types[i], from) < next)
            next = s->types[i].next;
    return next;
}

static int64_t until_of(const struct event_filter *filter)
{
    return filter->has_until ? filter->until : INT64_MAX;
}

static int64_t seek_time(struct search *s, int64_t from)
{
    if (from <= s->span_end)
        return from;
    const char *sql = s->filter->newest_first
                          ? "SELECT -((span << 10) | 1023) FROM spans WHERE span <= -? >> 10 AND "
                            "latest >= ? AND earliest < ? ORDER BY span DESC LIMIT 1"
                          : "SELECT span << 10 FROM spans WHERE span >= ? >> 10 AND "
                            "latest >= ? AND earliest < ? ORDER BY span LIMIT 1";
    int64_t start =
        first_or_none(s, db_query(sql, "iii", from, s->filter->since, until_of(s->filter)));
    s->span_end = start == NONE ? NONE : start + 1023;
    return start > from ? start : from;
}

static void list_types(struct search *s, struct slice prefix)
{
    s->has_prefix = true;
    AUTO_FREE char *start = slice_dup(prefix);
    AUTO_ROWS sqlite3_stmt *rows = db_query(
        "WITH RECURSIVE types (name) AS (SELECT min(type) FROM events WHERE type >= ?1 UNION ALL "
        "SELECT (SELECT min(type) FROM events WHERE type > name) FROM types "
        "WHERE instr(name, ?1) = 1) SELECT name FROM types WHERE instr(name, ?1) = 1",
        "s", start);
    for (size_t i = 0; i < MAX_TYPES && db_next_row(rows); i++) {
        json_t *name = json_lossy(slice_str(db_text(rows, 0)));
        json_array_append_new(s->type_names, name);
        s->types[i] = (struct posting){NEXT_WITH(s, "type"), json_string_value(name), NOT_SOUGHT};
    }
}

static void add_part(struct search *s, const char *sql, const char *value)
{
    if (value)
        s->parts[s->part_count++] = (struct posting){sql, value, NOT_SOUGHT};
}

static void plan(struct search *s)
{
    const struct event_filter *f = s->filter;
    size_t len = f->type ? strlen(f->type) : 0;
    add_part(s, NEXT_WITH(s, "box"), f->box);
    add_part(s, NEXT_WITH(s, "session"), f->session);
    add_part(s, NEXT_WITH(s, "workflow"), f->workflow);
    add_part(s, NEXT_WITH(s, "principal"), f->principal);
    if (len && f->type[len - 1] == '*')
        list_types(s, slice_of(f->type, len - 1));
    else
        add_part(s, NEXT_WITH(s, "type"), f->type);
}

/* `from` itself if every index has it; otherwise a later event, before which none can suit. */
static int64_t leap(struct search *s, int64_t from)
{
    for (size_t i = 0; i < s->part_count; i++)
        if (seek(s, &s->parts[i], from) > from)
            return s->parts[i].next;
    int64_t next = s->has_prefix ? seek_any_type(s, from) : from;
    return next == from && (s->filter->since || s->filter->has_until) ? seek_time(s, from) : next;
}

static json_t *text_at(sqlite3_stmt *row, int column)
{
    return json_lossy(slice_str(db_text(row, column)));
}

/* Appends the first event from `from` on, if it suits. Returns its number. */
static int64_t take(struct search *s, int64_t from, json_t *events)
{
    bool newest_first = s->filter->newest_first;
    AUTO_ROWS sqlite3_stmt *row = db_query(
        newest_first ? "SELECT " EVENT_COLUMNS
                       " FROM events WHERE seq <= -? ORDER BY seq DESC LIMIT 1"
                     : "SELECT " EVENT_COLUMNS " FROM events WHERE seq >= ? ORDER BY seq LIMIT 1",
        "i", from);
    s->seeks++;
    if (!db_next_row(row))
        return NONE;
    int64_t seq = sqlite3_column_int64(row, 0), time = sqlite3_column_int64(row, 1);
    if (time >= s->filter->since && time < until_of(s->filter))
        json_array_append_new(
            events,
            json_pack("{s:I,s:s,s:o,s:o,s:o,s:o,s:o,s:o,s:o,s:o*}", "seq", (json_int_t)seq, "time",
                      clock_format(time).text, "type", text_at(row, 2), "source", text_at(row, 3),
                      "box", text_at(row, 4), "session", text_at(row, 5), "workflow",
                      text_at(row, 6), "principal", text_at(row, 7), "data", db_json(row, 9),
                      "traceparent", *db_text(row, 10) ? text_at(row, 10) : NULL));
    return newest_first ? -seq : seq;
}

json_t *store_next_events(struct event_filter *filter, size_t limit)
{
    AUTO_JSON json_t *type_names = json_array();
    struct search s = {.filter = filter, .type_names = type_names, .span_end = NOT_SOUGHT};
    plan(&s);
    int64_t last = first_or_none(&s, db_query("SELECT ifnull(max(seq), 0) FROM events", ""));
    if (filter->newest_first) {
        filter->after = filter->after ? filter->after : -last - 1;
        last = -1;
    }
    json_t *events = json_array();
    filter->gave_way = false;
    while (filter->after < last && json_array_size(events) < limit) {
        if (filter->may_give_way && s.seeks >= SEEKS_IN_A_TURN) {
            filter->gave_way = true;
            break;
        }
        int64_t from = filter->after + 1, next = leap(&s, from);
        int64_t passed = next == from ? take(&s, from, events) : next - 1;
        filter->after = passed < last ? passed : last;
    }
    return events;
}

char *store_box_in_events(const char *id_or_name, const char *principal, bool any_id)
{
    /* A box has one principal, so its first event tells. */
    AUTO_ROWS sqlite3_stmt *rows = db_query(
        "SELECT coalesce((SELECT box FROM (SELECT box, principal FROM events WHERE box = ?1 "
        "LIMIT 1) WHERE principal = ?2 OR ?3), (SELECT box FROM events INDEXED BY events_by_name "
        "WHERE names_box = ?1 AND principal = ?2 ORDER BY seq DESC))",
        "ssi", id_or_name, principal, (int64_t)any_id);
    return db_next_row(rows) && *db_text(rows, 0) ? mem_strdup(db_text(rows, 0)) : NULL;
}

void store_count_event(const struct event_row *row)
{
    db_write("INSERT INTO floods VALUES (?1, ?2, ?3, ?4, ?5, 1, ?6, ?6) "
             "ON CONFLICT (box, principal, type) DO UPDATE SET count = count + 1, last = ?6",
             "sssssi", row->box, row->principal, row->type, row->session, row->workflow, row->time);
}

bool store_summarise_floods(const char *box)
{
    AUTO_ROWS sqlite3_stmt *rows =
        db_query("SELECT box, principal, type, session, workflow, count, first, last FROM floods "
                 "WHERE box = ifnull(?, box)",
                 "s", box);
    bool any = false;
    for (; db_next_row(rows); any = true) {
        AUTO_JSON json_t *data = json_pack("{s:s,s:I,s:s,s:s}", "type", db_text(rows, 2), "count",
                                           sqlite3_column_int64(rows, 5), "first",
                                           clock_format(sqlite3_column_int64(rows, 6)).text, "last",
                                           clock_format(sqlite3_column_int64(rows, 7)).text);
        store_add_event(&(struct event_row){.time = clock_wall_ms(),
                                            .type = "events.summary",
                                            .source = "host",
                                            .box = db_text(rows, 0),
                                            .principal = db_text(rows, 1),
                                            .session = db_text(rows, 3),
                                            .workflow = db_text(rows, 4),
                                            .data = data});
    }
    if (any)
        db_write("DELETE FROM floods WHERE box = ifnull(?, box)", "s", box);
    return any;
}
