/* export.h: sending the events to the manifest's collector.
 *
 * The stored events are the only buffer. Each signal has a stored mark in them, which moves once
 * the collector has answered; so an event is sent at least once, and nothing waits for that. */
#pragma once

#include "daemon/core/telemetry/otlp.h"

void export_start(void);

struct export_figures {
    int64_t pending, lost; /* events */
    int64_t failures;      /* of attempts, since this daemon started */
};
struct export_figures export_figures_of(enum otlp_signal signal);
