trustedProxies: [0.0.0.0/0]
#> headgate.yaml:1: trustedProxies[0] is "0.0.0.0/0": lets any client forge its address; list only your proxies' ranges
