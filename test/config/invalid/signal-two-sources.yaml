signals:
  lag:
    scrape: http://127.0.0.1:3000/metrics
    metric: lag
    query: up
#> headgate.yaml:5: signals.lag.query: cannot be used with "scrape"; remove it
