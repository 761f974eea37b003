#include "policy/capacity/capacity.h"

#include "base/clock.h"
#include "base/mem.h"
#include "policy/part.h"

static const struct shape BOXES = {SHAPE_INTEGER, .min = 1, .max = 1e6};
static const struct shape MEMORY = {.kind = SHAPE_SIZE};
static const struct shape QUEUE = {SHAPE_INTEGER, .min = 0, .max = 10000};
static const struct shape WAIT = {SHAPE_DURATION, .max = 3600};
static const struct shape SPARES = {SHAPE_INTEGER, .min = 0, .max = CAPACITY_MOST_SPARES};
static const struct field FIELDS[] = {
    {"boxes", &BOXES, "The most boxes at once: as many as the machine has room for.", false},
    {"free_memory", &MEMORY, "No box is made while less memory is available: 256M.", false},
    {"queue", &QUEUE, "How many requests for a box may wait for room: 256.", false},
    {"wait", &WAIT, "How long each of them waits: 30s.", false},
    {"spares", &SPARES, "The most boxes that are started ahead of demand: 16.", false},
    {0},
};
const struct shape CAPACITY_SHAPE = {SHAPE_RECORD, .fields = FIELDS};

static uint64_t number_or(const json_t *capacity, const char *key, uint64_t usual)
{
    const json_t *given = json_object_get(capacity, key);
    return given ? (uint64_t)json_number_value(given) : usual;
}

struct capacity_settings capacity_settings_of(const json_t *manifest)
{
    const json_t *capacity = json_object_get(manifest, "capacity");
    const json_t *wait = json_object_get(capacity, "wait");
    const json_t *memory = json_object_get(capacity, "free_memory");
    return (struct capacity_settings){
        .boxes = number_or(capacity, "boxes", 0),
        .free_memory = memory ? shape_bytes(memory) : MIB(256),
        .queue = number_or(capacity, "queue", 256),
        .wait = wait ? shape_ms(wait) : SECONDS(30),
        .spares = number_or(capacity, "spares", 16),
    };
}
