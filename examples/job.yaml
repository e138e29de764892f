# Four pods that each take a share of the work. The cluster has SUCCEEDED once all have exited 0.
apiVersion: podmuster.io/v1alpha1
kind: MusterCluster
metadata:
  name: job
spec:
  groups:
    - name: shard
      replicas: 4
      run: seq "$MUSTER_RANK" "$MUSTER_SIZE" 1000 | wc -l
      template:
        spec:
          containers:
            - name: main
              image: busybox:1.37
