redis:
  url: rediss://db
  tls: { cert: client.pem }
#> headgate.yaml:3: redis.tls: a client certificate needs both "cert" and "key"
