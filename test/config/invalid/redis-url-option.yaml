redis: redis://db?password=hunter2&enableOfflineQueue=true
#> headgate.yaml:1: redis: the URL's query may set only db, family, username, password; remove the rest
