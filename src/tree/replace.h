/* replace.h: putting something new under a name in one step. Private to this folder. */
#pragma once

enum { REPLACE_NAME_SIZE = 32 };

/* Makes the thing under this name, failing with EEXIST if the name is taken. */
typedef int replace_maker(int dir_fd, const char *name, const void *context);

/* A hidden name that nobody can predict. */
void replace_temporary_name(char out[REPLACE_NAME_SIZE]);
/* Replaces anything but a directory, and follows no link. Failures return -1 and set errno. */
int replace_with(int dir_fd, const char *name, replace_maker *make, const void *context);
