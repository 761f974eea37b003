daemon_sources += files(
  'answer.c', 'arguments.c', 'brokered.c', 'door.c',
  'forks.c', 'front.c', 'lease.c', 'message.c', 'rpc.c', 'tool_copy.c', 'tool_desktop.c',
  'tool_read.c', 'tool_run.c', 'tool_write.c', 'tools.c')
