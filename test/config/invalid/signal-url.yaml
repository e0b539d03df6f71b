signals:
  lag:
    scrape: app:hunter2@127.0.0.1:3000/metrics
    metric: lag
#> headgate.yaml:3: signals.lag.scrape is "***@127.0.0.1:3000/metrics": use a URL that starts with http:// or https://, such as http://127.0.0.1:3000/metrics
