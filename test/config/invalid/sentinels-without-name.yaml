redis:
  sentinels: [db:26379]
#> headgate.yaml:1: redis.name: missing; add it, with the name under which the sentinels know the master
