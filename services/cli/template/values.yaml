# For the chart in node_modules/tidemark/helm/tidemark, whose own values.yaml lists every value.
topology: revenue
appId: revenue

# Name the image that you have built from the Dockerfile and pushed.
image:
  repository: localhost/PROJECT_NAME
  tag: "1"

kafka:
  brokers: kafka:9092
