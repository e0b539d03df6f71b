rules:
  - name: api
    limit: 10
    window: 60
#> headgate.yaml:4: rules[0].window is "60": has no unit, so could be seconds or milliseconds; use a duration such as 250ms, 30s, 5m, 1h30m or 7d
