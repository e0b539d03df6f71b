redis: { url: "redis://db", password:hunter2 }
#> headgate.yaml:1: redis."password:...": unknown key; write "key: value", with a colon and a space
