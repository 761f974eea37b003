/* process_ops.h: the operations of wire/guest.h that concern processes. */
#pragma once

#include "guest/stream.h"

stream_opener process_op_start, process_op_wait, process_op_output, process_op_input,
    process_op_signal, process_op_resize, process_op_stop_all;
