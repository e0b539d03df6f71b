redis: { url: ${SECRET} }
#> headgate.yaml:1: not valid YAML: inside { } or [ ], put a variable in quotes, as in "${NAME}"
