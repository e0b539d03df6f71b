database: mysql://app:hunter2@db
#> headgate.yaml:1: database is "mysql://***@db": names no database; add it, as in mysql://user:password@host/headgate
