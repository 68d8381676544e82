package awsapi

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/nodeagent/nodeagent/internal/node"
)

// DescribeCluster asks EKS how to reach a cluster. It waits for one that is still being created.
func (c *Client) DescribeCluster(ctx context.Context, name string) (node.ClusterInfo, error) {
	k := call{
		service: c.service("eks"), action: "DescribeCluster",
		method: http.MethodGet, path: "clusters/" + url.PathEscape(name), header: http.Header{},
	}
	info, err := invoke(ctx, c, k, readCluster)
	if r, ok := errors.AsType[refusal](err); ok && r.code == "ResourceNotFoundException" {
		err = fmt.Errorf("%w; check the cluster's name, and that it is in %s and in this instance's account", err, c.region)
	}
	return info, err
}

func readCluster(body []byte) (node.ClusterInfo, error) {
	var answer struct {
		Cluster *struct {
			Name, ID, Status, Endpoint string
			CertificateAuthority       struct{ Data string }
			KubernetesNetworkConfig    struct{ ServiceIPv4CIDR, ServiceIPv6CIDR string }
			OutpostConfig              *struct{}
		}
	}
	if json.Unmarshal(body, &answer) != nil || answer.Cluster == nil {
		return node.ClusterInfo{}, garbled()
	}
	cluster := answer.Cluster
	if cluster.Endpoint == "" {
		err := fmt.Errorf("cluster %s is %s and has no endpoint", cluster.Name, cluster.Status)
		if cluster.Status == "CREATING" || cluster.Status == "PENDING" {
			err = creating.Again(err)
		}
		return node.ClusterInfo{}, err
	}
	network := cluster.KubernetesNetworkConfig
	return node.ClusterInfo{
		Endpoint:             cluster.Endpoint,
		CertificateAuthority: cluster.CertificateAuthority.Data,
		ServiceCIDR:          cmp.Or(network.ServiceIPv6CIDR, network.ServiceIPv4CIDR),
		ID:                   cluster.ID,
		Outpost:              cluster.OutpostConfig != nil,
	}, nil
}
