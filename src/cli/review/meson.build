review_parts = files('content.c', 'rules.c', 'rules_table.c')
cli_parts += review_parts
cli_sources += review_parts + files(
  'branch.c', 'choose.c', 'cmd_apply.c', 'cmd_diff.c', 'commands.c', 'commits.c', 'desk.c', 'git.c',
  'journal.c', 'merge.c', 'notes.c', 'patch.c', 'plan.c', 'reach.c', 'refusal.c', 'report.c',
  'repository.c', 'review.c', 'runnable.c', 'stage.c', 'stamp.c', 'swap.c', 'transaction.c')
