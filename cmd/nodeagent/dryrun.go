package main

import (
	"fmt"
	"io"

	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"github.com/nodeagent/nodeagent/examples"
	"github.com/nodeagent/nodeagent/internal/boot"
	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/input"
	"github.com/nodeagent/nodeagent/internal/instancetype"
	"github.com/nodeagent/nodeagent/internal/plan"
	"github.com/nodeagent/nodeagent/internal/progress"
	"github.com/nodeagent/nodeagent/internal/report"
	"github.com/nodeagent/nodeagent/internal/term"
	"github.com/nodeagent/nodeagent/internal/tree"
)

const exampleInstanceType = "m5d.4xlarge"

type dryRun struct {
	inputs                    inputFlags
	image                     imageFlags
	instanceTypes, explain    []string
	output                    outputFormat
	out                       string
	imds, strict, showSecrets bool
}

func newDryRunCommand() *cobra.Command {
	var d dryRun
	cmd := &cobra.Command{
		Use:   "dry-run [FILE...]",
		Short: "Show the node that user-data or a manifest gives, and its mistakes",
		Long: `Shows what a boot would do with the files, merged in order, on a sample instance.
It runs nothing and needs no root, network or AWS account. - is standard input; with no FILE it shows an example.`,
		Example: `  nodeagent dry-run user-data
  nodeagent dry-run nodepool.yaml --cluster-name shop --instance-type m5.large,i4i.8xlarge
  nodeagent dry-run user-data --explain kubelet.config.maxPods
  aws ec2 describe-launch-template-versions --launch-template-name nodes | nodeagent dry-run -`,
		RunE: d.run,
	}
	d.inputs.register(cmd)
	d.image.register(cmd)
	d.output.register(cmd)
	flags := cmd.Flags()
	flags.StringSliceVar(&d.instanceTypes, "instance-type", []string{defaultInstanceType}, "the instance `TYPE`; several give a table")
	flags.StringArrayVar(&d.explain, "explain", nil, "show where the value at a `PATH` of the JSON comes from")
	flags.StringVar(&d.out, "out", "", "write the node's files under `DIR`")
	flags.BoolVar(&d.imds, "imds", false, "preview this instance, with its own user-data, type and image")
	flags.BoolVar(&d.strict, "strict", false, "fail on warnings too")
	flags.BoolVar(&d.showSecrets, "show-secrets", false, "show passwords, tokens, and the bodies of scripts and files")
	for _, sample := range []string{"instance-type", "kubelet-version", "containerd-version", "cloud-init", "select"} {
		cmd.MarkFlagsMutuallyExclusive("imds", sample)
	}
	_ = cmd.MarkFlagDirname("out")
	_ = cmd.RegisterFlagCompletionFunc("instance-type", func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		return instancetype.Names(), cobra.ShellCompDirectiveNoFileComp
	})
	return cmd
}

func (d *dryRun) run(cmd *cobra.Command, args []string) error {
	switch {
	case d.imds && len(args) > 0:
		return usagef("--imds takes this instance's user-data, so give no FILE")
	case len(d.instanceTypes) == 0:
		return usagef("--instance-type is empty")
	case d.out != "" && len(d.instanceTypes) > 1:
		return usagef("--out writes one node's files, so give one --instance-type")
	case d.output == "json" && len(d.explain) > 0:
		return usagef("--explain prints text, so leave out --output json")
	}
	plans, err := d.plans(cmd, args)
	if err != nil {
		return err
	}
	views := lo.Map(plans, func(p plan.Plan, _ int) report.View {
		return report.View{Plan: p, ShowSecrets: d.showSecrets, Style: term.StyleFor(cmd.OutOrStdout())}
	})
	if err := d.print(cmd, views); err != nil {
		return err
	}
	if d.out != "" {
		if err := views[0].WriteTree(d.out); err != nil {
			return fmt.Errorf("--out: %w", err)
		}
	}
	if lo.SomeBy(plans, func(p plan.Plan) bool {
		return p.Findings.HasErrors() || d.strict && p.Findings.Count(finding.Warning) > 0
	}) {
		return errReported
	}
	return nil
}

func (d *dryRun) plans(cmd *cobra.Command, args []string) ([]plan.Plan, error) {
	if d.imds {
		preview, facts, err := boot.Inspect(cmd.Context(), progress.New(io.Discard))
		if err != nil {
			return nil, err
		}
		preview.Flags = d.inputs.spec()
		return []plan.Plan{preview.Plan(facts)}, nil
	}
	image, err := d.image.image()
	if err != nil {
		return nil, err
	}
	go plan.LoadTables()
	files, err := readFiles(cmd, args)
	if err != nil {
		return nil, err
	}
	if len(files) == 0 {
		cmd.PrintErr("This is a built-in example. To see your own node: nodeagent dry-run FILE\n\n")
		files = []input.File{{Name: "example", Data: examples.BuiltIn}}
		// The example is about RAID0, which the usual type has no disks for.
		if !cmd.Flags().Changed("instance-type") && d.output == "text" {
			d.instanceTypes = []string{exampleInstanceType}
		}
	}
	preview := d.inputs.preview(files)
	return lo.Map(lo.Uniq(d.instanceTypes), func(name string, _ int) plan.Plan { return planOn(preview, name, image) }), nil
}

func (d *dryRun) print(cmd *cobra.Command, views []report.View) error {
	var text string
	switch {
	case len(d.explain) > 0:
		return d.printExplanations(cmd, views)
	case d.output == "json" && len(views) == 1:
		text = views[0].JSON().JSON()
	case d.output == "json":
		text = tree.NewList(finding.Pos{}, lo.Map(views, func(v report.View, _ int) *tree.Value { return v.JSON() })...).JSON()
	case len(views) == 1:
		text = views[0].Text()
	default:
		text = report.Table(views)
	}
	_, err := io.WriteString(cmd.OutOrStdout(), text)
	return err
}

func (d *dryRun) printExplanations(cmd *cobra.Command, views []report.View) error {
	for _, view := range views {
		if view.Plan.Findings.HasErrors() || d.strict {
			cmd.PrintErr(view.FindingsText())
		}
		for _, path := range d.explain {
			text, err := view.Explain(path)
			if err != nil {
				return fmt.Errorf("--explain: %w", err)
			}
			if len(views) > 1 {
				text = view.Plan.Facts.Instance.Type + ": " + text
			}
			if _, err := io.WriteString(cmd.OutOrStdout(), text); err != nil {
				return err
			}
		}
	}
	return nil
}
