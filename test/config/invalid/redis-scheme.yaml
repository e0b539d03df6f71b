redis: http://user:hunter2@db:6379
#> headgate.yaml:1: redis is "http://***@db:6379": use a URL that starts with redis:// or rediss://, such as redis://127.0.0.1:6379
