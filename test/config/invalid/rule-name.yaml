rules:
  - { name: my rule, limit: 1, window: 1s }
#> headgate.yaml:2: rules[0].name is "my rule": use a name of up to 64 ASCII letters, digits, "_", "." and "-" that starts with a letter or digit
