/* complete.h: `hutch --complete WORD...`, on which the shells' completions rest. */
#pragma once

/* words follow "hutch" on the line, end with the unfinished one, and then with NULL. Prints a line
 * for each candidate: the word, a tab and what it is. Returns the exit status, which is 1 if the
 * shell should offer file names instead. It never starts a daemon. */
int complete(char *const *words);
