FROM node:26-slim AS build
WORKDIR /src
COPY package.json package-lock.json ./
COPY vendor vendor
# Tidemark needs no install script. Drop --ignore-scripts if you add a package that does.
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY . .
RUN npm run build

FROM node:26-slim
COPY --from=build /src/dist /app
ENV NODE_ENV=production PATH=/app:$PATH TIDEMARK_STATE_DIR=/home/node/state
WORKDIR /app
USER 1000:1000
EXPOSE 9464
ENTRYPOINT ["tidemark"]
CMD ["run", "revenue"]
