signals:
  lag:
    metric: lag
#> headgate.yaml:2: signals.lag: has no source; add "scrape" and "metric", or "prometheus" and "query"
