signals:
  lag:
    scrape: http://127.0.0.1:3000/metrics
    metric: lag{pool="main"}
#> headgate.yaml:4: signals.lag.metric is "lag{pool=\"main\"}": use a metric name alone, such as jobs_waiting; labels go under "labels"
