<<: defaults
#> headgate.yaml:1: "<<" merges a mapping, as in <<: *defaults
