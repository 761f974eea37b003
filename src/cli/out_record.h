/* out_record.h: where the /out of a box that outlives its client is to go. We keep that under
 * HUTCH_HOME/client, because the daemon must never be able to choose a host path for us. */
#pragma once

#include "cli/conn.h"

/* Now and then also removes the records of boxes that the daemon has forgotten. */
int out_record_save(struct conn *conn, const char *box_id, const char *path, struct err *e);
bool out_record_exists(const char *box_id);
/* Collects an ended box's /out and removes its record. It goes to `instead` unless that is NULL;
 * with neither that nor a record, nothing happens. */
int out_record_collect(struct conn *conn, const char *box_id, const char *instead, struct err *e);
void out_record_remove(const char *box_id);
