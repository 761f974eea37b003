cli_sources += files(
  'boxes.c', 'canary.c', 'command.c', 'fixtures.c', 'guards.c', 'janitor.c', 'probes_door.c',
  'probes_forks.c', 'probes_limits.c', 'probes_return.c', 'probes_walls.c', 'requests.c', 'trial.c')
