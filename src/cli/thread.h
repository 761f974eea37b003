/* thread.h: work that runs beside the command until the program ends. */
#pragma once

#include "base/err.h"

/* Nobody joins it. */
int thread_start(void *(*run)(void *), void *argument, struct err *e);
