headers: { user: X User }
#> headgate.yaml:1: headers.user is "X User": use a header name such as X-Api-Key
