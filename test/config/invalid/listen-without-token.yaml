listen: 0.0.0.0:7480
#> headgate.yaml:1: listen is "0.0.0.0:7480": other machines can reach this address; set "token", or listen on 127.0.0.1
