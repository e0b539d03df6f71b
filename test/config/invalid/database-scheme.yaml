database: postgres://app:hunter2@db/headgate
#> headgate.yaml:1: database is "postgres://***@db/headgate": use a URL that starts with mysql:// or mariadb://, such as mysql://user:password@host/headgate
