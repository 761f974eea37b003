daemon_sources += files('answers.c', 'approvals.c', 'hosts.c', 'own_tools.c', 'webhook.c')
daemon_sources += files('../../api/native/approvals.c', '../../store/approvals.c')
