# Two pods that Muster starts again, together, when one of them is lost.
apiVersion: podmuster.io/v1alpha1
kind: MusterCluster
metadata:
  name: recovery
spec:
  recovery:
    restartsOnLoss: 3 # lost nodes, preemptions, evictions and deleted pods
  timeouts:
    nodeLost: 3s # short, for the demo; the default is 30s
  groups:
    - name: worker
      replicas: 2
      run: |
        echo "rank $MUSTER_RANK starts, after $MUSTER_RESTART_COUNT restarts"
        exec sleep 86400
      template:
        spec:
          terminationGracePeriodSeconds: 1 # sleep, as process 1, ignores SIGTERM
          containers:
            - name: main
              image: busybox:1.37
