token=hunter2
#> headgate.yaml:1: give keys and values, with a space after each colon, as in { key: value }
