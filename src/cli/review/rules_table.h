/* rules_table.h: the list itself. A file belongs here if opening the project, entering its
 * directory, using git, pushing or installing dependencies acts on it. Source code, tests and
 * makefiles do not: they run when the user runs them. */
#pragma once

#include "cli/review/rules.h"

/* Ended by a row of zeros. The first that matches holds. */
extern const struct rule RULES[];
