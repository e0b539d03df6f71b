# Add the `headgate` middleware to each router that is to be limited.
http:
  routers:
    app:
      entryPoints: [web]
      rule: PathPrefix(`/`)
      middlewares: [headgate]
      service: app
    headgate:
      entryPoints: [headgate]
      rule: Host(`127.0.0.1`) && Path(`/v1/auth`)
      middlewares: [headgate-fail-open, headgate-token]
      service: headgate

  middlewares:
    headgate:
      forwardAuth:
        address: http://127.0.0.1:7481/v1/auth
        trustForwardHeader: false
    headgate-fail-open:
      errors:
        status: ["500-599"]
        statusRewrites: { "500-599": 200 }
        service: ping@internal
        query: /ping
    headgate-token:
      headers:
        customRequestHeaders:
          X-Headgate-Token: "" # the `token` of headgate.yaml, if it has one

  services:
    app:
      loadBalancer:
        servers: [{ url: "http://127.0.0.1:3000" }]
    headgate:
      loadBalancer:
        servers: [{ url: "http://127.0.0.1:7480" }]
        serversTransport: headgate

  serversTransports:
    headgate:
      forwardingTimeouts: { dialTimeout: 250ms, responseHeaderTimeout: 500ms }
