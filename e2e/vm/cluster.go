package vm

import (
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

const (
	nodesPath = "/api/v1/nodes"
	podsPath  = "/api/v1/namespaces/default/pods"
	csrsPath  = "/apis/certificates.k8s.io/v1/certificatesigningrequests"
)

type condition struct{ Type, Status, Message string }

func ready(conditions []condition) bool {
	return slices.ContainsFunc(conditions, func(c condition) bool { return c.Type == "Ready" && c.Status == "True" })
}

// Node is the part of a Node object that tests look at.
type Node struct {
	Metadata struct {
		Name   string
		Labels map[string]string
	}
	Spec struct {
		ProviderID string
		Taints     []struct{ Key, Value, Effect string }
	}
	Status struct {
		Conditions []condition
		NodeInfo   struct{ BootID, ContainerRuntimeVersion string }
	}
}

// Taints returns them sorted and spelt as dry-run does, without the one that waits for the cloud controller.
func (n Node) Taints() []string {
	taints := []string{}
	for _, taint := range n.Spec.Taints {
		if taint.Key != "node.cloudprovider.kubernetes.io/uninitialized" {
			taints = append(taints, strings.TrimSuffix(taint.Key+"="+taint.Value, "=")+":"+taint.Effect)
		}
	}
	slices.Sort(taints)
	return taints
}

// API calls the API server as its administrator. body is JSON, and result, unless nil, takes the answer.
func (m *Machine) API(method, path, body string, result any) error {
	return cluster.do(method, path, body, result)
}

// Nodes returns those that have registered since the test began.
func (m *Machine) Nodes() []Node {
	m.t.Helper()
	var list struct{ Items []Node }
	check(m.t, m.API(http.MethodGet, nodesPath, "", &list))
	return list.Items
}

// WaitReady waits for nodeagent to succeed and for the Node to be Ready in this boot.
func (m *Machine) WaitReady() Node {
	m.t.Helper()
	if result := m.WaitAgent(); result.Status != 0 {
		m.t.Fatalf("nodeagent failed:\n%s\n%s", result.Stdout, result.Stderr)
	}
	return m.WaitNode()
}

// WaitNode waits for the Node to be Ready in this boot, whoever started kubelet.
func (m *Machine) WaitNode() Node {
	m.t.Helper()
	boot := m.BootID()
	var node Node
	Eventually(m.t, "a Ready node", func() error {
		nodes := m.Nodes()
		for _, node = range nodes {
			if node.Status.NodeInfo.BootID == boot && ready(node.Status.Conditions) {
				return nil
			}
		}
		return fmt.Errorf("in boot %s the nodes are %+v", boot, nodes)
	})
	return node
}

// RunPod starts a pod of the pause image on node, waits until it is Ready, and leaves it running.
func (m *Machine) RunPod(node Node) {
	m.t.Helper()
	var pod struct {
		Metadata struct{ Name string }
		Status   struct {
			Conditions        []condition
			ContainerStatuses []struct{ State map[string]map[string]any }
		}
	}
	check(m.t, m.API(http.MethodPost, podsPath, `{"metadata": {"generateName": "pause-"}, "spec": {
		"nodeName": "`+node.Metadata.Name+`", "tolerations": [{"operator": "Exists"}], "terminationGracePeriodSeconds": 1,
		"containers": [{"name": "pause", "image": "localhost/kubernetes/pause:latest", "imagePullPolicy": "Never"}]}}`, &pod))
	Eventually(m.t, "a Ready pod", func() error {
		if err := m.API(http.MethodGet, podsPath+"/"+pod.Metadata.Name, "", &pod); err != nil || ready(pod.Status.Conditions) {
			return err
		}
		return fmt.Errorf("%+v", pod.Status)
	})
}

// Configz returns the configuration that the running kubelet reports, by way of the API server.
func (m *Machine) Configz(node Node) map[string]any {
	m.t.Helper()
	var configz struct{ KubeletConfig map[string]any }
	Eventually(m.t, "kubelet's /configz", func() error {
		return errors.Join(m.signRequests(), m.API(http.MethodGet, nodesPath+"/"+node.Metadata.Name+"/proxy/configz", "", &configz))
	})
	return configz.KubeletConfig
}

// signRequests issues kubelet's serving certificate, as EKS does.
func (m *Machine) signRequests() error {
	var list struct {
		Items []struct {
			Metadata struct{ Name string }
			Spec     struct{ Request []byte }
			Status   struct{ Certificate []byte }
		}
	}
	err := m.API(http.MethodGet, csrsPath, "", &list)
	for _, item := range list.Items {
		if item.Status.Certificate != nil {
			continue
		}
		block, _ := pem.Decode(item.Spec.Request) // the API server has checked it
		request, parseErr := x509.ParseCertificateRequest(block.Bytes)
		check(m.t, parseErr)
		cert := sign(x509.Certificate{Subject: request.Subject, DNSNames: request.DNSNames, IPAddresses: request.IPAddresses}, request.PublicKey)
		path := csrsPath + "/" + item.Metadata.Name
		err = errors.Join(err,
			m.API(http.MethodPatch, path+"/approval", `{"status": {"conditions": [{"type": "Approved", "status": "True"}]}}`, nil),
			m.API(http.MethodPatch, path+"/status", `{"status": {"certificate": "`+base64.StdEncoding.EncodeToString(cert)+`"}}`, nil))
	}
	return err
}
