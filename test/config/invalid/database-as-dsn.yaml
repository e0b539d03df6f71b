database: Server=db;Password=hunter2
#> headgate.yaml:1: database: use a URL that starts with mysql:// or mariadb://, such as mysql://user:password@host/headgate
