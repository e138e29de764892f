# A head that serves a file, and two workers that are not ready until they have fetched it.
apiVersion: podmuster.io/v1alpha1
kind: MusterCluster
metadata:
  name: gang
spec:
  groups:
    - name: head
      setup: mkdir /tmp/www && echo "a plan for $MUSTER_SIZE pods" > /tmp/www/plan
      run: exec httpd -f -p 8080 -h /tmp/www
      template:
        spec:
          terminationGracePeriodSeconds: 1 # httpd, as process 1, ignores SIGTERM
          containers:
            - name: main
              image: busybox:1.37
              readinessProbe:
                tcpSocket: {port: 8080}
                periodSeconds: 1
    - name: worker
      replicas: 2
      # With no run script and no command, a pod idles after its setup.
      setup: |
        until wget -q -O /tmp/plan "http://$MUSTER_HEAD:8080/plan"; do sleep 1; done
        echo "rank $MUSTER_RANK has $(cat /tmp/plan)"
      template:
        spec:
          containers:
            - name: main
              image: busybox:1.37
