package plan

import (
	"cmp"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/scripts"
	"github.com/nodeagent/nodeagent/internal/tree"
)

// Tree returns the resulting node as one value, in which each setting knows its origin.
// It is dry-run's JSON less the findings, with nothing masked and node.Unknown as it is.
func (p Plan) Tree() *tree.Value {
	var none finding.Pos
	root := tree.NewMap(none)
	setText := func(value string, given node.Text, rule string, path ...string) {
		if !given.Set {
			given.At = finding.Rule("%s", rule)
		}
		given.Value, given.Set = value, true
		root.Set(tree.Encode(given, none), path...)
	}
	setMap := func(value *tree.Value, path ...string) { root.Set(cmp.Or(value.Clone(), tree.NewMap(none)), path...) }

	id, given := p.Identity, p.Spec.Cluster
	setText(id.ClusterName, given.Name, "not given", "cluster", "name")
	setText(id.Endpoint, given.Endpoint, "DescribeCluster", "cluster", "endpoint")
	setText(id.ServiceCIDR, given.ServiceCIDR, "DescribeCluster", "cluster", "serviceCIDR")

	setText(id.NodeName.Value, id.NodeName, "not a node", "node", "name")
	setMap(tree.Encode(p.Kubelet.Labels, none), "node", "labels")
	root.Set(listOf(p.Kubelet.Taints, func(t node.Taint) *tree.Value { return tree.NewString(t.String(), t.At) }), "node", "taints")
	root.Set(tree.Encode(p.Kubelet.Allocatable, finding.Rule("the instance type's capacity, less what is reserved and the hard eviction threshold")), "node", "allocatable")

	setMap(p.Kubelet.Config, "kubelet", "config")
	root.Set(listOf(p.Kubelet.Flags, func(a node.Arg) *tree.Value { return tree.NewString("--"+a.Name+"="+a.Value, a.At) }), "kubelet", "flags")
	setMap(p.Containerd.Config, "containerd", "config")
	setMap(p.Containerd.BaseRuntimeSpec, "containerd", "baseRuntimeSpec")

	setText(p.Disks.Strategy, p.Spec.Disks.Strategy, "local disks are left alone unless the input asks", "disks", "strategy")
	root.Set(tree.NewStrings(p.Disks.Devices, finding.Rule("the instance's NVMe instance-store disks")), "disks", "devices")
	root.Set(tree.NewStrings(p.Disks.Binds, cmp.Or(p.Spec.Disks.Binds.At, p.Spec.Disks.Unbound.At, finding.Rule("the state folders of kubelet and the runtime"))), "disks", "binds")
	root.Set(listOf(p.Disks.Volumes, func(v node.Volume) *tree.Value { return tree.Encode(v, v.At) }), "disks", "volumes")
	root.Set(tree.NewStrings(p.Disks.Commands(), finding.Rule("what a boot does to blank disks")), "disks", "commands")

	root.Set(listOf(p.Scripts.Tasks, scriptTree), "scripts")
	root.Set(listOf(p.Files(), fileTree), "files")
	root.Set(listOf(p.Host.Units, func(u node.Unit) *tree.Value {
		return tree.Encode(node.Unit{Name: u.Name, Disabled: u.Disabled}, u.At)
	}), "units")
	return root
}

func listOf[T any](items []T, value func(T) *tree.Value) *tree.Value {
	list := tree.NewList(finding.Pos{})
	for _, item := range items {
		list.Items = append(list.Items, value(item))
	}
	return list
}

func scriptTree(task scripts.Task) *tree.Value { return tree.Encode(task.Script, task.Content.At) }

func fileTree(file node.File) *tree.Value {
	at := finding.Rule("made from the settings")
	if file.UserText {
		at = file.At
	}
	v := tree.Encode(struct {
		Path        string `json:"path"`
		Mode        string `json:"mode"`
		Owner       string `json:"owner"`
		LinkTo      string `json:"linkTo"`
		Append      bool   `json:"append"`
		FromInput   bool   `json:"fromInput"`
		ByCloudInit bool   `json:"byCloudInit"`
	}{file.Path, file.Octal(), file.Owner, file.LinkTo, file.Policy == node.AppendOnce, file.UserText, file.ByCloudInit}, at)
	v.Set(tree.NewString(file.Content, at), "content")
	return v
}
