apiVersion: v2
name: tidemark
description: Runs a Tidemark topology live on Kafka or as a replay, or the scheduler of workflows.
type: application
version: 0.2.0
appVersion: "0.2.0"
