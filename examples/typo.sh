#!/bin/bash
/etc/eks/bootstrap.sh shop \
  --kubelet-extra-args '--node-labels=team=data --max-pod=58' \
  --dns-cluster-ip 172.20.0.10
