/* project.h: the file operations for a box's --project, FILL and CHANGES. */
#pragma once

#include "guest/file_call.h"

file_handler file_op_fill, file_op_changes;
