# Two racks of two workers. The tests use only nodes with the label example.com/e2e.
apiVersion: kind.x-k8s.io/v1alpha4
kind: Cluster
networking:
  apiServerAddress: 127.0.0.1
nodes:
  - role: control-plane
  - {role: worker, labels: {example.com/e2e: "true", example.com/rack: a}}
  - {role: worker, labels: {example.com/e2e: "true", example.com/rack: a}}
  - {role: worker, labels: {example.com/e2e: "true", example.com/rack: b}}
  - {role: worker, labels: {example.com/e2e: "true", example.com/rack: b}}
