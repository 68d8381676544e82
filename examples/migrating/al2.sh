#!/bin/bash
set -euo pipefail

mkdir -p /var/cache/search
chown 1000:1000 /var/cache/search

KUBELET_CONFIG=/etc/kubernetes/kubelet/kubelet-config.json
echo "$(jq '.registryPullQPS = 20' $KUBELET_CONFIG)" > $KUBELET_CONFIG

LABELS=team=search,tier=web
/etc/eks/bootstrap.sh shop \
  --local-disks raid0 \
  --kubelet-extra-args "--node-labels=$LABELS --register-with-taints=dedicated=search:NoSchedule --system-reserved=cpu=100m,memory=200Mi"
