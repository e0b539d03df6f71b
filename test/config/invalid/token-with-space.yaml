token: hunter2 hunter2
#> headgate.yaml:1: token: use ASCII with no spaces, such as the output of `openssl rand -hex 24`
