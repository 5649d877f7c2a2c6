# The driver starts alone, and the four executors that it makes start together. It needs
# Kubeflow's Spark operator with its webhook, which sets the pods' schedulerName.
apiVersion: gangline.dev/v1
kind: PodGroup
metadata:
  name: spark-executors
spec:
  schedulingPolicy:
    gang:
      minCount: 4
---
apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata:
  name: spark
spec:
  type: Scala
  mode: cluster
  sparkVersion: 4.0.4
  image: apache/spark:4.0.4
  mainClass: org.apache.spark.examples.SparkPi
  mainApplicationFile: local:///opt/spark/examples/jars/spark-examples.jar
  driver:
    schedulerName: gangline
    serviceAccount: spark-operator-spark
    cores: 1
    memory: 2g
  executor:
    schedulerName: gangline
    labels: {gangline.dev/pod-group: spark-executors}
    instances: 4
    cores: 8
    memory: 16g
