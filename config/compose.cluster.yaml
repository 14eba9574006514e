# etcd, and three primaries with a replica each. From the project's root:
#   ROARKV_PASSWORD=secret docker compose -f config/compose.cluster.yaml up
# Applications join this network, and give their cluster client any node, such as node1:6379.
# Across machines, run three members of etcd and name them all in cluster-etcd.

x-roarkv: &roarkv
  build: ..
  environment:
    ROARKV_PASSWORD: ${ROARKV_PASSWORD:?}
    ROARKV_ETCD: http://etcd:2379

x-node: &node
  <<: *roarkv
  restart: unless-stopped
  command: [--cluster-enabled, "yes", --cluster-etcd, "http://etcd:2379", --masterauth, "${ROARKV_PASSWORD:?}"]

x-healthy: &healthy {condition: service_healthy}

services:
  etcd:
    build:
      dockerfile_inline: |
        FROM debian:12-slim
        RUN apt-get update && apt-get install -y --no-install-recommends etcd-server etcd-client
    restart: unless-stopped
    command: [etcd, --data-dir, /data, --listen-client-urls, "http://0.0.0.0:2379",
              --advertise-client-urls, "http://etcd:2379", --auto-compaction-retention, "1"]
    healthcheck: {test: [CMD, etcdctl, endpoint, health], interval: 2s}
    volumes: [etcd:/data]
  node1: {<<: *node, volumes: [node1:/data]}
  node2: {<<: *node, volumes: [node2:/data]}
  node3: {<<: *node, volumes: [node3:/data]}
  node4: {<<: *node, volumes: [node4:/data]}
  node5: {<<: *node, volumes: [node5:/data]}
  node6: {<<: *node, volumes: [node6:/data]}
  # On later starts this only says that the cluster exists.
  create:
    <<: *roarkv
    entrypoint: [roarkv-admin, cluster, create, --replicas, "1",
                 "node1:6379", "node2:6379", "node3:6379", "node4:6379", "node5:6379", "node6:6379"]
    depends_on: {etcd: *healthy, node1: *healthy, node2: *healthy, node3: *healthy,
                 node4: *healthy, node5: *healthy, node6: *healthy}

volumes: {etcd: {}, node1: {}, node2: {}, node3: {}, node4: {}, node5: {}, node6: {}}
