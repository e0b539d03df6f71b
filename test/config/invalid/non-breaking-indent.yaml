rules:
  - name: api
#> headgate.yaml:2: holds a non-breaking or invisible space; retype it with plain ones
