/* pin.h: where a pinned rule leads: ADDRESS:PORT or box:NAME:PORT. */
#pragma once

#include "wire/host.h"
#include "json/json.h"

struct pin {
    char box[64]; /* or, if this is empty, the address */
    struct address address;
    uint16_t port;
};

int pin_parse(const char *text, struct pin *out, struct err *e);
json_t *pin_text(const struct pin *pin);
/* Sets an error whose remedy shows the syntax. Always returns -1. */
int pin_refuse(const char *cause, struct err *e);
