trustedProxies:
  - 10.0.0.0/8
  - 10.0.0.0/33
#> headgate.yaml:3: trustedProxies[1] is "10.0.0.0/33": use an address, a range such as 10.0.0.0/8, or one of loopback, linklocal, uniquelocal
