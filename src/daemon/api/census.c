#include "daemon/api/census.h"

enum { MAX_OF_A_BOX = 32, MAX_OF_A_KEY = 2048, MAX_UNKNOWN = 512 };

#define REMEDY "Close some, or send fewer requests side by side."

static TAILQ_HEAD(, seat) from_boxes = TAILQ_HEAD_INITIALIZER(from_boxes);
/* Those that have not shown a key or a token yet, oldest first. */
static TAILQ_HEAD(, seat) unknown = TAILQ_HEAD_INITIALIZER(unknown);
static size_t unknown_count;

static void leave_unknown(struct seat *seat)
{
    if (seat->kind != SEAT_UNKNOWN)
        return;
    TAILQ_REMOVE(&unknown, seat, link);
    unknown_count--;
    seat->kind = SEAT_PLAIN;
}

static void count_towards(struct seat *seat, struct key *key)
{
    if (seat->key)
        seat->key->connections--;
    key_reference(key);
    key_drop(&seat->key);
    seat->key = key;
    if (key)
        key->connections++;
}

/* The oldest stranger makes room, so that those who only hold connections open keep nobody out. */
void census_add_unknown(struct seat *seat, struct peer *peer)
{
    if (unknown_count == MAX_UNKNOWN) {
        struct seat *oldest = TAILQ_FIRST(&unknown);
        leave_unknown(oldest);
        oldest->kind = SEAT_EVICTED;
        task_wake(&oldest->peer->task);
    }
    *seat = (struct seat){.peer = peer, .kind = SEAT_UNKNOWN};
    TAILQ_INSERT_TAIL(&unknown, seat, link);
    unknown_count++;
}

void census_add_from_box(struct seat *seat, struct peer *peer)
{
    size_t count = 0;
    const struct seat *other;
    TAILQ_FOREACH (other, &from_boxes, link)
        count += other->peer->box == peer->box;
    *seat = (struct seat){.peer = peer,
                          .kind = count < MAX_OF_A_BOX ? SEAT_OF_A_BOX : SEAT_ONE_TOO_MANY};
    if (seat->kind == SEAT_OF_A_BOX)
        TAILQ_INSERT_HEAD(&from_boxes, seat, link);
}

int census_check(const struct seat *seat, struct err *e)
{
    if (seat->kind != SEAT_ONE_TOO_MANY)
        return 0;
    err_set(e, &ERR_LIMIT, "a box can have %d connections to hutch.internal at once", MAX_OF_A_BOX);
    return err_remedy(e, REMEDY);
}

int census_recognise(struct seat *seat, struct key *key, struct err *e)
{
    leave_unknown(seat);
    count_towards(seat, key);
    if (!key || key->connections <= MAX_OF_A_KEY)
        return 0;
    err_set(e, &ERR_LIMIT, "a key can have %d connections at once", MAX_OF_A_KEY);
    return err_remedy(e, REMEDY);
}

void census_remove(struct seat *seat)
{
    leave_unknown(seat);
    count_towards(seat, NULL);
    if (seat->kind == SEAT_OF_A_BOX)
        TAILQ_REMOVE(&from_boxes, seat, link);
}
