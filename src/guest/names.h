/* names.h: the synthetic addresses of allowed names, and the listeners behind them. The table is
 * bounded: the name that has gone unused for longest loses its address, which is not given out
 * again until the whole range has been. Addresses are in host byte order. */
#pragma once

#include "base/buf.h"

/* Finds out whether the box redirects. */
int names_init(void);
/* The name's address, given the gate's answer to its look-up; 0 if no connection to it could be
 * heard. */
uint32_t names_grant(const char *name, struct slice answer);
/* NULL if the address is no name's. */
const char *names_at(uint32_t address);
