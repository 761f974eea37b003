cli_sources = files(
  'api.c', 'args.c', 'clipboard.c', 'cmd_allow.c', 'cmd_attach.c', 'cmd_cp.c', 'cmd_create.c',
  'cmd_daemon.c', 'cmd_events.c', 'cmd_exec.c', 'cmd_help.c', 'cmd_inspect.c', 'cmd_kill.c',
  'cmd_logs.c', 'cmd_ls.c', 'cmd_policy.c', 'cmd_policy_explain.c', 'cmd_policy_suggest.c',
  'cmd_ps.c', 'cmd_renew.c', 'cmd_rm.c', 'cmd_run.c', 'cmd_secret.c', 'cmd_serve.c', 'cmd_shell.c',
  'cmd_wait.c', 'command.c', 'complete.c', 'conn.c', 'copy.c', 'daemon.c', 'event_text.c',
  'executable.c', 'explanation.c', 'feed.c', 'fields.c', 'grants.c', 'input.c', 'inputs.c',
  'launcher.c', 'listing.c', 'local_policy.c', 'main.c', 'minters.c', 'modes.c', 'new_box.c',
  'new_box_prepare.c', 'new_process.c', 'options.c', 'out_dir.c', 'out_record.c', 'output.c',
  'path.c', 'place.c', 'print.c', 'prune.c', 'relay.c', 'result.c', 'secrets.c', 'signals.c',
  'table.c', 'terminal.c', 'thread.c', 'upstream.c', 'values.c')
subdir('mirrors')
cli_sources += mirrors_sources
# Those of the CLI's files that the unit tests link.
cli_parts = mirrors_sources
foreach part : ['access', 'agent', 'approvals', 'budgets', 'build', 'doctor', 'drive', 'image',
    'kernel', 'mcp', 'memory', 'project', 'reports', 'review', 'selftest', 'snapshot', 'stops',
    'timeline', 'toolchain', 'tools']
  subdir(part)
endforeach
