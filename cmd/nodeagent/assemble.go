package main

import (
	"encoding/base64"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nodeagent/nodeagent/internal/assemble"
	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/input"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

type assembleCommand struct {
	inputs                    inputFlags
	image                     imageFlags
	to                        string
	endpoint, ca, serviceCIDR string
	gzip, base64              bool
}

func newAssembleCommand() *cobra.Command {
	var a assembleCommand
	cmd := &cobra.Command{
		Use:   "assemble --to DIALECT FILE...",
		Short: "Build user-data in any dialect from user-data or manifests",
		Long: `Merges the files in order and prints user-data that is ready for a launch template. - is standard input.

  nodeconfig    for nodeagent or the stock Amazon Linux 2023 image
  bootstrap.sh  for nodeagent or the stock Amazon Linux 2 image
  bottlerocket  for nodeagent or stock Bottlerocket
  nodeagent     for nodeagent alone; it can say everything

The JSON that "aws eks describe-cluster" prints, as one more FILE, stands for the four cluster flags.
What the dialect cannot express is an error, and nothing is printed.`,
		Example: `  nodeagent assemble --to nodeconfig al2-user-data cluster.json > user-data
  nodeagent assemble --to nodeagent nodepool.yaml --cluster-name shop --gzip --base64`,
		Args: cobra.MinimumNArgs(1),
		RunE: a.run,
	}
	a.inputs.register(cmd)
	a.image.registerVersions(cmd)
	flags := cmd.Flags()
	flags.StringVar(&a.to, "to", "", "the `DIALECT`: "+strings.Join(assemble.Targets(), ", "))
	flags.StringVar(&a.endpoint, "cluster-endpoint", "", "the API server's `URL`")
	flags.StringVar(&a.ca, "cluster-ca", "", "the cluster's `CA`, as PEM or base64 of PEM")
	flags.StringVar(&a.serviceCIDR, "service-cidr", "", "the cluster's service `RANGE`")
	flags.BoolVar(&a.gzip, "gzip", false, "compress the output")
	flags.BoolVar(&a.base64, "base64", false, "encode the output, as the EC2 API wants it")
	_ = cmd.MarkFlagRequired("to")
	_ = cmd.RegisterFlagCompletionFunc("to", cobra.FixedCompletions(assemble.Targets(), cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func (a *assembleCommand) run(cmd *cobra.Command, args []string) error {
	options := assemble.Options{To: strings.ToLower(a.to), Flags: a.cluster(), Gzip: a.gzip}
	if !slices.Contains(assemble.Targets(), options.To) {
		return usagef("--to is one of %s, not %q%s", strings.Join(assemble.Targets(), ", "), a.to, finding.DidYouMean(a.to, assemble.Targets()))
	}
	var err error
	if options.Image, err = a.image.image(); err != nil {
		return err
	}
	files, err := readFiles(cmd, args)
	if err != nil {
		return err
	}
	var f finding.List
	in := input.Read(files, input.Options{Select: a.inputs.selected}, &f)
	data := assemble.UserData(in, options, &f)
	if printFindings(cmd, in.Spec, f); f.HasErrors() {
		return errReported
	}
	if a.base64 {
		data = []byte(base64.StdEncoding.EncodeToString(data) + "\n")
	}
	_, err = cmd.OutOrStdout().Write(data)
	return err
}

func (a *assembleCommand) cluster() node.Spec {
	given := func(flag, value string) node.Text {
		if value == "" {
			return node.Text{}
		}
		return tree.Of(value, finding.Named(flag))
	}
	spec := a.inputs.spec()
	spec.Cluster.Endpoint = given("--cluster-endpoint", a.endpoint)
	spec.Cluster.CertificateAuthority = given("--cluster-ca", a.ca)
	spec.Cluster.ServiceCIDR = given("--service-cidr", a.serviceCIDR)
	return spec
}
