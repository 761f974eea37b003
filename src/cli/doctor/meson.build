cli_sources += files('apparmor.c', 'checks.c', 'checks_cluster.c', 'checks_tiers.c', 'command.c')
