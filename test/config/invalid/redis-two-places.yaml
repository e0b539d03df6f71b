redis:
  url: redis://db
  cluster: [db:7000]
#> headgate.yaml:3: redis.cluster: cannot be used with "url"; keep one
