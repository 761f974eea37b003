/* reading.h: from a kernel's output during one cell to the API's CodeItems. It is all hostile. */
#pragma once

#include "wire/cell.h"
#include "wire/guest.h"
#include "json/json.h"

struct reading {
    char nonce[CELL_NONCE_SIZE];
    struct {
        struct buf pending;
        bool has_begun, has_ended;
        bool is_skipping; /* the rest of a payload that is too long */
    } lanes[2];
    struct buf last_words; /* on stderr, before the cell began */
    json_t *items;
    size_t weight; /* roughly the bytes in those */
    bool has_error;
};

/* With a new nonce. */
void reading_init(struct reading *r);
void reading_free(struct reading *r);
void reading_add(struct reading *r, enum guest_lane lane, struct slice bytes);
/* No more will come, so what was held back is text after all. */
void reading_flush(struct reading *r);
/* Takes an item of our own. */
void reading_say(struct reading *r, json_t *item);
/* The oldest item, or NULL. */
json_t *reading_take(struct reading *r);
void reading_discard(struct reading *r);

bool reading_has_room(const struct reading *r);
bool reading_has_begun(const struct reading *r);
bool reading_is_over(const struct reading *r);
const char *reading_last_words(struct reading *r);
