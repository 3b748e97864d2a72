# Finds the most auction users on the full stack: HAProxy, nginx, application servers, RabbitMQ and PostgreSQL.
#
# On the local platform the services come from PATH, and "tilemark doctor auction-full" names their packages.
# To start from this study:   tilemark init auction-full > my.yaml
version: 1
name: auction-full

workload:
  kind: auction
  stack: full
  # database: mariadb          # or database_url: postgres://..., for a server of your own
  # web: apache
  # history: mongodb           # past bids, attendances and images

load: {find: users}

# Each tier has one node of one CPU, unless this says otherwise.
nodes:
  auction-app: {count: 2}
  # auction-db: {cpus: 4, memory: 8GiB}
  # auction-broker: {with: auction-db}   # in that tier's node
