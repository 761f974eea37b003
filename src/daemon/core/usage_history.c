#include "daemon/core/usage_history.h"

#include "base/clock.h"
#include "base/mem.h"

#include <stdlib.h>

enum { MOST_SAMPLES = 512, FIRST_SPACING_MS = 500 };

struct usage_sample {
    int64_t time;
    uint64_t cpu_ms, memory;
};

static void thin_out(struct usage_history *h)
{
    size_t kept = 1;
    h->spacing *= 2;
    for (size_t i = 1; i < h->count; i++)
        if (h->samples[i].time - h->samples[kept - 1].time >= h->spacing)
            h->samples[kept++] = h->samples[i];
    h->count = kept;
}

void usage_history_add(struct usage_history *h, const struct usage *usage, int64_t now)
{
    const struct usage_sample *last = h->count ? &h->samples[h->count - 1] : NULL;
    if (last && last->cpu_ms == usage->cpu_ms && last->memory == usage->memory)
        return;
    h->spacing = h->spacing ? h->spacing : FIRST_SPACING_MS;
    if (last && h->count > 1 && last->time - last[-1].time < h->spacing)
        h->count--;
    while (h->count == MOST_SAMPLES)
        thin_out(h);
    h->samples = mem_resize(h->samples, h->count + 1, sizeof *h->samples);
    h->samples[h->count++] = (struct usage_sample){now, usage->cpu_ms, usage->memory};
}

static json_t *figure(uint64_t value)
{
    return value == USAGE_UNKNOWN ? json_null() : json_integer((json_int_t)value);
}

json_t *usage_history_describe(const struct usage_history *h)
{
    json_t *samples = json_array();
    for (size_t i = 0; i < h->count; i++) {
        const struct usage_sample *s = &h->samples[i];
        json_array_append_new(samples,
                              json_pack("{s:s,s:o,s:o}", "time", clock_format(s->time).text,
                                        "cpu_ms", figure(s->cpu_ms), "memory", figure(s->memory)));
    }
    return samples;
}

void usage_history_free(struct usage_history *h)
{
    free(h->samples);
    *h = (struct usage_history){0};
}
