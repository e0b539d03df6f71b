rules:
  - name: api
    limit: 10
#> headgate.yaml:2: rules[0].window: missing; add it, with a duration such as 250ms, 30s, 5m, 1h30m or 7d
