listen: 127.1:7480
#> headgate.yaml:1: listen is "127.1:7480": use host:port, such as 127.0.0.1:7480 or "[::1]:7480"
