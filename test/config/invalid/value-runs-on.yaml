namespace: shop
  token:hunter2
#> headgate.yaml:1: namespace is "shop ...": use a name of up to 64 ASCII letters, digits, "_", "." and "-" that starts with a letter or digit
