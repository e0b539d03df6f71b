database: mysql://app:${NOT_SET}@db/headgate
#> headgate.yaml:1: database is "mysql://***@db/headgate": the environment variable NOT_SET is not set; set it, or write ${NOT_SET:-default}
