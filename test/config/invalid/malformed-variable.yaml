node: ${HOST-NAME}
#> headgate.yaml:1: node is "${HOST-NAME}": a variable is written ${NAME} or ${NAME:-default}; for the characters themselves write $${
