daemon_sources += files('budget.c', 'calls.c', 'ledger.c', 'reservations.c', 'settings.c', 'tabs.c')
daemon_sources += files('../../api/native/budgets.c', '../../store/budget.c')
