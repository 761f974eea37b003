#pragma once

#define TIMELINE_TABLES "ALTER TABLE events ADD COLUMN traceparent TEXT;"
