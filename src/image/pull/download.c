#include "image/pull/download.h"

#include "image/link.h"

#include <stdio.h>
#include <stdlib.h>

enum { AT_ONCE = 3 };

struct item {
    const struct descriptor *blob;
    enum { ITEM_WANTED, ITEM_RUNNING, ITEM_STORED } state;
    struct blob_writer writer;
    struct errand errand;
    bool inherited; /* it began with bytes from an earlier pull */
};

struct download {
    struct registry *registry;
    const struct store *store;
    const char *noun;
    struct item *items;
    size_t count, running, stored;
};

static void download_free(struct download *d)
{
    for (size_t i = 0; i < d->count; i++) {
        fetch_drop(&d->items[i].errand.fetch);
        blob_drop(&d->items[i].writer);
    }
    free(d->items);
}

static void prepare(struct download *d, struct item *item)
{
    struct fetch *fetch = &item->errand.fetch;
    fetch_drop(fetch);
    registry_prepare(d->registry, &item->errand, "blobs", digest_text(&item->blob->digest).text);
    fetch->blob = &item->writer;
    snprintf(fetch->what, sizeof fetch->what, "the %s sha256:%.12s", d->noun,
             item->blob->digest.hex);
}

static void note_stored(struct download *d, struct item *item)
{
    d->running -= item->state == ITEM_RUNNING;
    d->stored++;
    item->state = ITEM_STORED;
    fetch_drop(&item->errand.fetch);
    blob_drop(&item->writer);
}

static int finish(struct download *d, struct item *item, struct err *e)
{
    if (blob_finish(&item->writer, NULL, e) == 0) {
        note_stored(d, item);
        return 0;
    }
    /* The fault may lie in what an earlier pull left, which is gone now. */
    if (e->kind != &ERR_BAD_IMAGE || !item->inherited)
        return -1;
    item->inherited = false;
    prepare(d, item);
    return 0;
}

/* One that another pull is writing stays wanted, until that pull has stored it or given up. */
static int begin(struct download *d, struct item *item, struct err *e)
{
    int found = blob_resume(&item->writer, d->store, &item->blob->digest, item->blob->size, e);
    if (found == 1)
        note_stored(d, item);
    if (found != 0)
        return found < 0 ? -1 : 0;
    item->state = ITEM_RUNNING;
    item->inherited = item->writer.size > 0;
    d->running++;
    prepare(d, item);
    return item->writer.size == item->blob->size ? finish(d, item, e) : 0;
}

static int step(struct download *d, struct item *item, struct err *e)
{
    if (item->state == ITEM_WANTED && d->running < AT_ONCE && begin(d, item, e) < 0)
        return -1;
    if (item->state != ITEM_RUNNING)
        return 0;
    enum fetch_status status = registry_step(d->registry, &item->errand, e);
    return status == FETCH_DONE ? finish(d, item, e) : status == FETCH_FAILED ? -1 : 0;
}

static uint64_t bytes_done(const struct download *d)
{
    uint64_t done = 0;
    for (const struct item *item = d->items; item < d->items + d->count; item++)
        done += item->state == ITEM_STORED ? item->blob->size : item->writer.size;
    return done;
}

int download_blobs(struct registry *r, const struct store *store, const struct descriptor *blobs,
                   size_t count, const char *noun, bool shown, struct err *e)
{
    __attribute__((cleanup(download_free))) struct download d = {
        r, store, noun, .items = mem_zalloc((count + 1) * sizeof *d.items)};
    struct client *client = &r->client;
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++) {
        if (blob_exists(store, &blobs[i].digest, blobs[i].size))
            continue;
        d.items[d.count++].blob = &blobs[i];
        total += blobs[i].size;
    }
    if (shown && d.count) {
        snprintf(client->stage, sizeof client->stage, "downloading %zu %s%s", d.count, noun,
                 d.count == 1 ? "" : "s");
        client->total = total;
    }
    while (d.stored < d.count) {
        for (size_t i = 0; i < d.count; i++)
            if (step(&d, &d.items[i], e) < 0)
                return -1;
        client->done = shown ? bytes_done(&d) : 0;
        if (d.stored < d.count && client_turn(client, e) < 0)
            return -1;
    }
    return link_progress(client->stage, client->done, client->total, e);
}
