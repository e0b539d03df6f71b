redis:
  password: hunter2
#> headgate.yaml:1: redis: does not say where Redis is; add one of url, socket, sentinels, cluster
