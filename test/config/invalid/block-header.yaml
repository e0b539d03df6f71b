token: |hunter2
#> headgate.yaml:1: not valid YAML: check the indentation, brackets and quotes here
