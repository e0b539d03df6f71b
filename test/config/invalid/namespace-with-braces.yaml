namespace: "a{b}"
#> headgate.yaml:1: namespace is "a{b}": use a name of up to 64 ASCII letters, digits, "_", "." and "-" that starts with a letter or digit
