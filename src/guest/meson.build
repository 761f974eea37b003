guest_sources = files(
  'anew.c', 'backlog.c', 'blame.c', 'brand.c', 'bulk.c', 'channel.c', 'children.c', 'command.c',
  'copy_step.c', 'door.c',
  'door_stream.c', 'entrance.c', 'family.c', 'file_call.c', 'file_content.c', 'file_details.c',
  'file_names.c',
  'file_place.c', 'file_watch.c', 'forwards.c', 'in_pod.c', 'inbound.c', 'input.c', 'job.c', 'launch.c',
  'link.c', 'loop.c', 'main.c', 'names.c', 'output.c', 'parcel.c', 'path.c', 'plumbing.c', 'poll_list.c',
  'privilege.c', 'process_ops.c', 'program.c', 'reader.c', 'relay.c', 'resolver.c', 'ring.c',
  'settings.c', 'shell.c', 'shell_script.c', 'socket_owner.c', 'stream.c', 'sudo_client.c',
  'sudo_request.c', 'sudo_server.c', 'sudo_terminal.c', 'supervisor.c', 'tether.c', 'user.c',
  'worker.c')
guest_sources += files(
  'footprint.c', 'listing.c', 'reads.c',
  'numb_terminal.c', 'place.c', 'place_apt.c', 'project_changes.c', 'project_commits.c',
  'project_fill.c', 'settle.c')
subdir('probe')
subdir('steward')
