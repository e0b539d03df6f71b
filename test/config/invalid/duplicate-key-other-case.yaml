dataDir: a
data_dir: b
#> headgate.yaml:2: data_dir: "dataDir" is set twice; keep one
