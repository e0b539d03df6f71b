redis: redis://user:hunter2/x@db:6379
#> headgate.yaml:1: redis is "redis://***@db:6379": not a valid URL; write it like redis://127.0.0.1:6379, and percent-encode any / ? # % in a password
