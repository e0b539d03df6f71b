namespace: shop
#> headgate.yaml:1: holds a non-breaking or invisible space; retype it with plain ones
