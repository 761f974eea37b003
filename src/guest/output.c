#include "guest/output.h"

#include "base/clock.h"
#include "base/mem.h"
#include "guest/settings.h"
#include "wire/guest.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { SMALLEST_RING = 4096, BULK_READ = 32 * 1024, LARGE_PIPE = 256 * 1024 };
enum { TORRENT_AFTER = 1024 * 1024, FILL_US = 50 };

/* Sealed outputs are in the order of their sealing. */
static TAILQ_HEAD(, output) outputs = TAILQ_HEAD_INITIALIZER(outputs);

static bool is_held(const struct output *o)
{
    return !TAILQ_EMPTY(&o->readers) || o->grace.armed;
}

/* How much of the newest output would have to stay in a ring of this size. */
static uint64_t protected_len(const struct lane *l, size_t size)
{
    if (!is_held(l->output))
        return 0;
    uint64_t from = l->needed_from - min_u64(l->needed_from, size / 2);
    return l->ring.end - max_u64(from, l->ring.start);
}

/* Frees the oldest finished command's ring or, failing that, halves the largest that is much
 * larger than the one that wants to grow. */
static bool reclaim_for(const struct lane *wanting)
{
    struct lane *largest = NULL;
    struct output *o;
    TAILQ_FOREACH (o, &outputs, link) {
        for (struct lane *l = o->lanes; l < o->lanes + OUTPUT_LANES; l++) {
            size_t half = l->ring.size / 2;
            if (!half || o == wanting->output)
                continue;
            if (o->sealed && !is_held(o))
                return ring_resize(&l->ring, 0);
            if (half > wanting->ring.size && half >= SMALLEST_RING &&
                protected_len(l, half) <= half && (!largest || l->ring.size > largest->ring.size))
                largest = l;
        }
    }
    return largest && ring_resize(&largest->ring, largest->ring.size / 2);
}

static bool grow(struct lane *l, bool must)
{
    uint64_t budget = settings()->output_budget;
    size_t size = max_u64(l->ring.size * 2, SMALLEST_RING);
    if (!must && size > min_u64(GUEST_KEPT_OUTPUT, budget / OUTPUT_LANES))
        return false;
    bool fits;
    do
        fits = rings_total_size() - l->ring.size + size <= budget;
    while (!fits && reclaim_for(l));
    return (fits || must) && ring_resize(&l->ring, size);
}

/* How much may be read now. A held ring keeps a reserve for what is in the pipe at the exit. */
static size_t make_room(struct lane *l, bool at_exit)
{
    for (;;) {
        size_t size = l->ring.size;
        size_t reserve = is_held(l->output) && !at_exit ? min_u64(size / 4, LARGE_PIPE) : 0;
        size_t room = size - min_u64(size, protected_len(l, size) + reserve);
        size_t unused = size - (l->ring.end - l->ring.start);
        if (room && unused)
            return min_u64(room, unused);
        if (!grow(l, at_exit && !room))
            return room;
    }
}

/* Most lanes stay empty, so no ring is mapped before there is something to put in it. */
static ssize_t read_first_bytes(struct lane *l)
{
    uint8_t bytes[SMALLEST_RING];
    ssize_t n = read(l->source.fd, bytes, sizeof bytes);
    if (n <= 0)
        return n;
    if (!grow(l, true))
        return -1;
    ring_append(&l->ring, slice_of(bytes, (size_t)n));
    return n;
}

/* FNV-1a, which is the same however the bytes arrive. */
static void add_to_sum(struct lane *l, uint64_t from)
{
    uint64_t end = min_u64(l->ring.end, GUEST_SUMMED_OUTPUT);
    while (from < end) {
        struct slice bytes = ring_peek(&l->ring, from, end - from);
        for (size_t i = 0; i < bytes.len; i++)
            l->sum = (l->sum ^ bytes.ptr[i]) * UINT64_C(0x100000001b3);
        from += bytes.len;
    }
}

/* Returns how much it read. */
static size_t read_once(struct lane *l, bool at_exit)
{
    ssize_t n;
    if (l->ring.size) {
        size_t room = make_room(l, at_exit);
        if (!room) {
            watch_want(&l->source, 0);
            return 0;
        }
        n = ring_read_from(&l->ring, l->source.fd, room);
    } else {
        n = read_first_bytes(l);
    }
    /* A terminal ends with EIO. */
    if (n == 0 || (n < 0 && errno != EAGAIN)) {
        watch_close(&l->source);
        timer_start(l->output->notify, 0);
    }
    if (n <= 0)
        return 0;
    if (!l->output->sealed)
        add_to_sum(l, l->ring.end - (uint64_t)n);
    if (n >= BULK_READ && !l->is_enlarged) {
        l->is_enlarged = true;
        if (fcntl(l->source.fd, F_GETPIPE_SZ) < LARGE_PIPE)
            fcntl(l->source.fd, F_SETPIPE_SZ, LARGE_PIPE);
    }
    stream_group_wake(&l->output->readers);
    return (size_t)n;
}

/* Each read wakes the daemon, the client and its reader in turn. So a torrent of small writes is
 * left a moment to fill the pipe. */
static void on_readable(void *lane)
{
    struct lane *l = lane;
    int64_t now = clock_steady_ms();
    if (l->ring.end > TORRENT_AFTER && now == l->sipped_at)
        usleep(FILL_US);
    l->sipped_at = read_once(l, false) < LARGE_PIPE / 2 ? now : 0;
}

static void on_grace_over(void *output)
{
    output_resume(output);
}

void output_init(struct output *o, const int fds[OUTPUT_LANES], bool lossless, struct timer *notify)
{
    *o = (struct output){
        .lossless = lossless,
        .grace = {.fire = on_grace_over, .owner = o},
        .notify = notify,
    };
    TAILQ_INIT(&o->readers);
    TAILQ_INSERT_TAIL(&outputs, o, link);
    for (size_t i = 0; i < OUTPUT_LANES; i++)
        o->lanes[i] =
            (struct lane){.output = o, .source = watch_of(fds[i], on_readable, &o->lanes[i])};
    if (lossless)
        timer_start(&o->grace, GUEST_READER_GRACE_MS);
    output_resume(o);
}

void output_free(struct output *o)
{
    timer_stop(&o->grace);
    TAILQ_REMOVE(&outputs, o, link);
    for (size_t i = 0; i < OUTPUT_LANES; i++) {
        watch_close(&o->lanes[i].source);
        ring_resize(&o->lanes[i].ring, 0);
    }
}

bool output_is_open(const struct output *o)
{
    return o->lanes[GUEST_LANE_STDOUT].source.fd >= 0 || o->lanes[GUEST_LANE_STDERR].source.fd >= 0;
}

void output_take_pending(struct output *o)
{
    for (struct lane *l = o->lanes; l < o->lanes + OUTPUT_LANES; l++) {
        if (l->source.fd < 0)
            continue;
        /* No more than it can have held, since a background child may write for ever. A terminal
         * does not tell, but holds less than a large pipe. */
        int capacity = fcntl(l->source.fd, F_GETPIPE_SZ);
        uint64_t last = l->ring.end + (uint64_t)(capacity < 0 ? LARGE_PIPE : capacity);
        while (l->ring.end <= last && read_once(l, true))
            continue;
    }
}

void output_seal(struct output *o)
{
    o->sealed = true;
    for (size_t i = 0; i < OUTPUT_LANES; i++)
        o->lanes[i].exit_at = o->lanes[i].ring.end;
    TAILQ_REMOVE(&outputs, o, link);
    TAILQ_INSERT_TAIL(&outputs, o, link);
    stream_group_wake(&o->readers);
}

void output_resume(struct output *o)
{
    for (size_t i = 0; i < OUTPUT_LANES; i++)
        watch_want(&o->lanes[i].source, EPOLLIN);
}

void output_stop_waiting(struct output *o)
{
    o->lossless = false;
    timer_stop(&o->grace);
    output_resume(o);
}
