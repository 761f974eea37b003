/* baseline.h: where in HUTCH_HOME the CLI keeps the contents of a project's files, as they were
 * when a box got them. Each baseline is a directory with an index and some packs. */
#pragma once

#include <inttypes.h>

#define BASELINES_PARENT "client"
#define BASELINES_NAME "projects"
#define BASELINE_INDEX "contents"
#define BASELINE_PACK_PREFIX "pack-"
#define BASELINE_PACK_FORMAT BASELINE_PACK_PREFIX "%016" PRIx64

enum { BASELINE_ID_DIGITS = 32, BASELINE_PACK_DIGITS = 16 };
