/* new_process.h: the API's Command object, from a command line. */
#pragma once

#include "cli/args.h"
#include "json/json.h"

/* A foreground command takes our stdin and waits for us to read its output. */
json_t *new_process_request(const struct args *args, bool foreground, struct err *e);
/* The same for a command of our own choosing, to be run in the foreground. */
json_t *new_process_request_for(const struct args *args, char *const *argv, bool tty);
/* Adds each --env to a Command or a BoxRequest. */
void new_process_add_env(json_t *request, const struct args *args);
/* A duration as the API takes it. */
json_t *json_duration(uint64_t ms);
