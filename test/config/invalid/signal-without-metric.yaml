signals:
  lag:
    scrape: http://127.0.0.1:3000/metrics
#> headgate.yaml:2: signals.lag.metric: missing; add the name of the metric to read
