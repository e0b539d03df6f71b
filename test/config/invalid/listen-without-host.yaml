listen: :7480
#> headgate.yaml:1: listen is ":7480": names no host; put 127.0.0.1 first, or 0.0.0.0 for every interface
