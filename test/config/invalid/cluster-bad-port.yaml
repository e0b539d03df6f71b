redis:
  cluster:
    - db:7000
    - db:70001
#> headgate.yaml:4: redis.cluster[1] is "db:70001": use host:port, such as 127.0.0.1:6379 or "[::1]:6379"
