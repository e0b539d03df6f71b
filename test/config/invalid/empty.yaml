#> headgate.yaml:1: the file is empty; for no rules at all, write "rules: []"
