# A whole deployment on one machine, fed with the bundled SDSS sample. For trying streampz, not for production.
#
#     docker compose -f deploy/compose.yaml up --build
#
# Grafana is at http://127.0.0.1:3000/d/streampz, Prometheus at :9090, and Kafka at 127.0.0.1:9092.
name: streampz

x-restricted: &restricted
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-training: &training
  <<: *restricted
  build: {context: .., dockerfile: deploy/Containerfile, target: training}
  volumes:
    - registry:/registry
    - ../streampz/data/samples:/data:ro

services:
  kafka:
    image: apache/kafka:4.1.1
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INSIDE://:19092,OUTSIDE://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,OUTSIDE://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
    healthcheck:
      # Healthy once the input topic exists.
      test: >-
        /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:19092
        --create --if-not-exists --topic photometry --partitions 4
      interval: 15s
      timeout: 30s
      retries: 10

  retrain:
    <<: *training
    command: retrain /data/sdss_train.parquet --recipe sdss --registry /registry --channel production

  worker:
    <<: *restricted
    build: {context: .., dockerfile: deploy/Containerfile, target: worker}
    command: serve
    environment:
      STREAMPZ_MODEL: "/registry#production"
      STREAMPZ_BROKERS: kafka:19092
      STREAMPZ_INPUT: photometry
      STREAMPZ_OUTPUT: redshifts
      STREAMPZ_HTTP_HOST: 0.0.0.0
      STREAMPZ_HTTP_PORT: "8080"
    volumes: ["registry:/registry:ro"]
    stop_grace_period: 45s
    restart: unless-stopped
    depends_on:
      kafka: {condition: service_healthy}
      retrain: {condition: service_completed_successfully}

  feed:
    <<: *training
    command: feed /data/sdss_test.parquet --brokers kafka:19092 --topic photometry --rate 10
    depends_on: [worker]

  prometheus:
    image: prom/prometheus:v3.5.0
    command: --config.file=/etc/streampz/prometheus.yaml --storage.tsdb.path=/prometheus
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus/prometheus.yaml:/etc/streampz/prometheus.yaml:ro
      - ../helm/streampz/files/alerts.yaml:/etc/streampz/alerts.yaml:ro

  grafana:
    image: grafana/grafana:12.1.0
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
    volumes:
      - ./grafana/datasources.yaml:/etc/grafana/provisioning/datasources/streampz.yaml:ro
      - ./grafana/dashboards.yaml:/etc/grafana/provisioning/dashboards/streampz.yaml:ro
      - ../helm/streampz/files/dashboard.json:/etc/dashboards/streampz.json:ro

volumes:
  registry:
