guest_sources = files(
  'channel.c', 'children.c', 'command.c', 'family.c', 'file_call.c', 'file_content.c',
  'file_names.c', 'file_watch.c', 'input.c', 'job.c', 'launch.c', 'loop.c', 'main.c', 'output.c',
  'parcel.c', 'path.c', 'plumbing.c', 'privilege.c', 'process_ops.c', 'program.c', 'reader.c',
  'ring.c', 'settings.c', 'shell.c', 'shell_script.c', 'stream.c', 'sudo_client.c',
  'sudo_request.c', 'sudo_server.c', 'sudo_terminal.c', 'supervisor.c', 'tether.c', 'user.c',
  'worker.c', 'file_place.c')
