colour: blue
#> headgate.yaml:1: colour: unknown key; use one of redis, namespace, dataDir, trustedProxies, ipv6Prefix, headers, rules, database, node, listen, token, persist, report, cgroup, signals, queues
