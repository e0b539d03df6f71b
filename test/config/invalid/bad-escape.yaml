token: "hunter2\q"
#> headgate.yaml:1: not valid YAML: a backslash starts an escape inside double quotes; use single quotes
