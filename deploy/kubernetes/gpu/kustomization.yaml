apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../base]
images:
  - { name: registry.example/upriver, newTag: gpu }
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: upriver
      spec:
        # A spare GPU may not exist, so an old pod leaves before a new one comes.
        strategy:
          rollingUpdate: { maxUnavailable: 1, maxSurge: 0 }
        template:
          spec:
            tolerations:
              - { key: nvidia.com/gpu, operator: Exists, effect: NoSchedule }
            containers:
              - name: upriver
                resources:
                  requests: { memory: 2Gi }
                  limits: { nvidia.com/gpu: 1 }
