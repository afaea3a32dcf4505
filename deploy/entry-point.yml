# An application whose container starts it under hostforensics. Its own image has to have both.
apiVersion: v1
kind: Pod
metadata:
  name: recorded
spec:
  containers:
    - name: app
      image: localhost/hostforensics:latest
      imagePullPolicy: IfNotPresent
      command: [hostforensics, collect, --output=/recordings, --no-gpu, --]
      args: [sleep, infinity]
      resources:
        requests:
          memory: 256Mi
        limits:
          memory: 256Mi
      volumeMounts:
        - { name: recordings, mountPath: /recordings }
  volumes:
    # It outlives the container, so the next run can seal what a killed one left.
    - name: recordings
      emptyDir: {}
