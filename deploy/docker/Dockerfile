# From the top of the checkout: docker build -f deploy/docker/Dockerfile -t headgate .
FROM node:22-bookworm-slim AS build
WORKDIR /opt/headgate
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY . .
RUN npm run build && npm prune --omit=dev --ignore-scripts

FROM node:22-bookworm-slim
COPY --from=build /opt/headgate/package.json /opt/headgate/
COPY --from=build /opt/headgate/node_modules /opt/headgate/node_modules
COPY --from=build /opt/headgate/dist /opt/headgate/dist
COPY deploy/docker/headgate.yaml /etc/headgate/headgate.yaml
RUN ln -s /opt/headgate/dist/cli/main.js /usr/local/bin/headgate \
  && install -d -o node -g node -m 700 /var/lib/headgate
# The image's "node" user, by number so that Kubernetes can tell that it is not root.
USER 1000:1000
WORKDIR /etc/headgate
VOLUME /var/lib/headgate
EXPOSE 7480
HEALTHCHECK --interval=30s CMD ["node", "-e", "fetch('http://127.0.0.1:7480/healthz').then((r) => process.exit(r.ok ? 0 : 1))"]
ENTRYPOINT ["headgate"]
CMD ["run"]
