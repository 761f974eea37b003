/* snapshots.h: the handlers that snapshots.c routes to in snapshot_archives.c. */
#pragma once

#include "daemon/api/native/native.h"

handler api_export_snapshot, api_import_snapshot;
