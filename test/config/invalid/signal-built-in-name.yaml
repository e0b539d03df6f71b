signals:
  cpu: { prometheus: "http://prom:9090", query: up }
#> headgate.yaml:2: signals.cpu: is the name of a built-in signal; choose another
