token: !hunter2 x
#> headgate.yaml:1: "!" starts a YAML tag, which Headgate does not read; put the value in quotes, as in "*"
