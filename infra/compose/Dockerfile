# A worker. Temporal's native bridge needs glibc, so not Alpine.
ARG BASE=node:26.15.1-bookworm

FROM ${BASE} AS build
WORKDIR /opt/pawl
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY . .
RUN npm run build && npm prune --omit=dev --ignore-scripts

FROM ${BASE}
WORKDIR /opt/pawl
COPY --from=build /opt/pawl/package.json ./
COPY --from=build /opt/pawl/node_modules node_modules
COPY --from=build /opt/pawl/dist dist
ENV PAWL_HOME=/var/lib/pawl/home PAWL_CACHE_DIR=/var/lib/pawl/cache
ENTRYPOINT ["node", "/opt/pawl/dist/cli.js"]
CMD ["worker"]
