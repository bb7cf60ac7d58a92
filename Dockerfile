# The command with its bundled topologies. A project made by `tidemark init` has a Dockerfile of its own.
FROM node:26-slim AS build
WORKDIR /src
COPY package.json package-lock.json ./
# Every native package comes prebuilt, so no install script is needed.
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY . .
RUN npm run build \
  && npm prune --omit=dev --ignore-scripts --no-audit --no-fund \
  && mkdir -p image/bin \
  && mv LICENSE package.json dist node_modules schemas topologies image \
  && ln -s ../dist/services/cli/main.js image/bin/tidemark

FROM node:26-slim
COPY --from=build /src/image /opt/tidemark
ENV NODE_ENV=production PATH=/opt/tidemark/bin:$PATH
WORKDIR /home/node
USER 1000:1000
EXPOSE 9464
ENTRYPOINT ["tidemark"]
CMD ["--help"]
