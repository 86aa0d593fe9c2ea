apiVersion: v1
kind: Service
metadata:
  name: upriver
spec:
  ports:
    - { name: http, port: 80, targetPort: http }
