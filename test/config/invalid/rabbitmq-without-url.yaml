queues:
  rabbitmq:
    queue: checks
#> headgate.yaml:2: queues.rabbitmq.url: missing; add it, with a URL such as amqp://user:password@host
