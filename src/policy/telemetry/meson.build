policy_sources += files('telemetry.c')
