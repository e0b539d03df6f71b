signals:
  lag:
    scrape: http://127.0.0.1:3000/metrics
    metric: lag_ms
rules:
  - name: api
    limit: 10
    window: 1s
    adaptive:
      targets: { lag: 250ms }
#> headgate.yaml:10: rules[0].adaptive.targets.lag is "250ms": the metric's name has no "_seconds", so its unit is unknown; write a plain number in that unit
