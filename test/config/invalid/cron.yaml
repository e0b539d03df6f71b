report:
  cron: every monday
#> headgate.yaml:2: report.cron is "every monday": use a cron expression such as "0 6 * * 1" (Mondays at 06:00)
