daemon_sources = files(
  'main.c',
  'api/accept.c', 'api/admission.c', 'api/aftermath.c',
  'api/call.c', 'api/census.c', 'api/exchange.c', 'api/json_body.c', 'api/ports.c',
  'api/response.c', 'api/router.c', 'api/server.c', 'api/transport.c',
  'api/native/boxes.c', 'api/native/daemon.c', 'api/native/events.c', 'api/native/files.c',
  'api/native/grants.c', 'api/native/pages.c', 'api/native/processes.c', 'api/native/routes.c',
  'api/native/streams.c',
  'core/backstop.c', 'core/box.c', 'core/box_again.c', 'core/box_create.c', 'core/box_end.c',
  'core/box_life.c', 'core/box_origin.c', 'core/box_pause.c', 'core/box_request.c',
  'core/box_request_policy.c', 'core/box_request_read.c',
  'core/box_restart.c', 'core/box_start.c', 'core/channel.c',
  'core/command.c', 'core/core.c', 'core/events.c', 'core/fields.c', 'core/file_call.c',
  'core/image_use.c', 'core/inputs.c', 'core/tier_choice.c', 'core/usage_history.c',
  'core/capacity.c', 'core/spares.c',
  'core/keepsakes.c', 'core/output.c', 'core/process.c', 'core/result.c',
  'core/door/change.c', 'core/door/door.c', 'core/door/door_life.c', 'core/door/environment.c',
  'core/door/gate.c', 'core/door/grants.c', 'core/door/leases.c', 'core/door/manifest.c',
  'core/door/placing.c', 'core/door/reports.c', 'core/door/secrets.c', 'core/door/spend.c',
  'core/door/swap.c', 'core/door/tunnel.c', 'core/door/values.c', 'core/door/vault.c',
  'store/db.c', 'store/migrations.c', 'store/sealed.c', 'store/store.c',
  'tier/backend.c', 'tier/cluster.c', 'tier/kubernetes.c',
  'tier/chores.c', 'tier/launcher.c', 'tier/machine.c', 'tier/survey.c', 'tier/tier.c')
foreach part : ['access', 'approvals', 'broker', 'browser', 'budget', 'code', 'desktop',
    'drive', 'images', 'memory',
    'projects', 'resident', 'snapshots', 'stops', 'telemetry', 'timeline']
  subdir('core' / part)
endforeach
foreach front : ['compat', 'dashboard', 'daytona', 'e2b', 'mcp', 'preview']
  subdir('api' / front)
endforeach
subdir('furnish')
daemon_sources += furnish_sources
daemon_deps = [loop_dep, policy_dep, tree_dep, dependency('openssl'), dependency('sqlite3'),
  dependency('threads'), dependency('zlib'),
  dependency('libcurl').partial_dependency(compile_args: true)]
