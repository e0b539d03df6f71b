signals:
  lag:
    scrape: http://127.0.0.1:3000/metrics
    metric: lag
    quantile: 99
#> headgate.yaml:5: signals.lag.quantile is "99": use a share between 0 and 1, such as 0.99 or 99%
