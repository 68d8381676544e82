package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nodeagent/nodeagent/internal/containerd"
	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/input"
	"github.com/nodeagent/nodeagent/internal/kubelet"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/plan"
	"github.com/nodeagent/nodeagent/internal/tree"
)

const defaultInstanceType = "m5.large"

// inputFlags are shared by the commands that read user-data and manifests.
type inputFlags struct {
	selected    string
	clusterName string
}

func (i *inputFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&i.selected, "select", "", "the `NAME` of the NodePool or InstanceGroup, when the input has several")
	cmd.Flags().StringVar(&i.clusterName, "cluster-name", "", "the cluster's `NAME`, for input that has none")
}

func (i *inputFlags) preview(files []input.File) plan.Preview {
	p := plan.Preview{Flags: i.spec()}
	p.UserData = input.Read(files, input.Options{Select: i.selected}, &p.Findings).Spec
	return p
}

func (i *inputFlags) spec() (spec node.Spec) {
	if at := finding.Named("--cluster-name"); i.clusterName != "" {
		spec.Cluster.Name, spec.Joins = tree.Of(i.clusterName, at), tree.Of(true, at)
	}
	return spec
}

// imageFlags describe the image that a preview is for.
type imageFlags struct {
	kubelet, containerd string
	cloudInit           bool
}

func (i *imageFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&i.kubelet, "kubelet-version", kubelet.Newest.String(), "the image's kubelet `VERSION`")
	cmd.Flags().StringVar(&i.containerd, "containerd-version", containerd.Newest.String(), "the image's containerd `VERSION`")
	cmd.Flags().BoolVar(&i.cloudInit, "cloud-init", false, "the image has cloud-init enabled")
}

// registerVersions is for the commands that take cloud-init for granted, since they judge no one image.
func (i *imageFlags) registerVersions(cmd *cobra.Command) {
	i.register(cmd)
	_ = cmd.Flags().MarkHidden("cloud-init")
}

func (i *imageFlags) image() (node.Image, error) {
	kubeletVersion, err := node.ParseVersion(i.kubelet)
	if err != nil {
		return node.Image{}, usagef("--kubelet-version: %w", err)
	}
	// A major release alone stands for its latest.
	latest := map[string]string{"1": "1.7", "2": containerd.Newest.String()}[strings.TrimSuffix(strings.TrimPrefix(i.containerd, "v"), ".x")]
	containerdVersion, err := node.ParseVersion(latest + " " + i.containerd)
	if err != nil {
		return node.Image{}, usagef("--containerd-version: %w", err)
	}
	return node.Image{Kubelet: kubeletVersion, Containerd: containerdVersion, CloudInit: i.cloudInit}, nil
}

// planOn returns the plan for the sample instance of a type.
func planOn(preview plan.Preview, instanceType string, on node.Image) plan.Plan {
	preview.Findings = slices.Clone(preview.Findings)
	facts := sampleOf(instanceType, on, &preview.Findings)
	return preview.Plan(facts)
}

// sampleOf returns the sample instance of a type as someone typed it.
func sampleOf(instanceType string, on node.Image, f *finding.List) node.Facts {
	return plan.Sample(strings.ToLower(strings.TrimSpace(instanceType)), on, f)
}
