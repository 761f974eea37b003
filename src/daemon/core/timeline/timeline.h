/* timeline.h: keeping the events whole. */
#pragma once

void timeline_start(void);
