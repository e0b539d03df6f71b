namespace:
#> headgate.yaml:1: namespace: has no value; give a name of up to 64 ASCII letters, digits, "_", "." and "-" that starts with a letter or digit, or remove the key
