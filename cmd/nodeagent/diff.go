package main

import (
	"io"
	"slices"

	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"github.com/nodeagent/nodeagent/internal/compare"
	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/input"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/plan"
	"github.com/nodeagent/nodeagent/internal/secrets"
	"github.com/nodeagent/nodeagent/internal/term"
	"github.com/nodeagent/nodeagent/internal/translate"
)

type diffCommand struct {
	inputs              inputFlags
	image               imageFlags
	instanceTypes, with []string
	showSecrets         bool
}

func newDiffCommand() *cobra.Command {
	var d diffCommand
	cmd := &cobra.Command{
		Use:   "diff A B",
		Short: "Show how the nodes of two inputs differ",
		Long: `Compares the nodes that A and B give, setting by setting, whatever their dialects. - is standard input.
Spelling does not count: a flag or a config field, a call of bootstrap.sh or a NodeConfig, a script's name.

Exit status: 0 the same node, 1 different nodes or an error in an input, 2 wrong usage.`,
		Example: `  nodeagent diff al2-user-data al2023-user-data
  nodeagent diff nodepool.yaml user-data --with cluster.json`,
		Args: cobra.ExactArgs(2),
		RunE: d.run,
	}
	d.inputs.register(cmd)
	d.image.registerVersions(cmd)
	flags := cmd.Flags()
	flags.StringSliceVar(&d.instanceTypes, "instance-type", compare.InstanceTypes, "the instance `TYPES` to compare on")
	flags.StringArrayVar(&d.with, "with", nil, "a `FILE` that both sides are merged over, such as the JSON of aws eks describe-cluster")
	flags.BoolVar(&d.showSecrets, "show-secrets", false, "show passwords, tokens, and how the bodies of scripts and files differ")
	return cmd
}

func (d *diffCommand) run(cmd *cobra.Command, args []string) error {
	names := slices.Concat(args, d.with)
	if lo.Count(names, "-") > 1 || len(d.instanceTypes) == 0 {
		return usagef("only one input can be standard input, and --instance-type cannot be empty")
	}
	image, err := d.image.image()
	if err != nil {
		return err
	}
	files, err := readFiles(cmd, names)
	if err != nil {
		return err
	}
	var f finding.List
	image.CloudInit = true
	machines := lo.Map(d.instanceTypes, func(name string, _ int) node.Facts {
		return sampleOf(name, image, &f)
	})
	var both node.Spec
	sides := lo.Map(files[:2], func(file input.File, _ int) plan.Preview {
		side, spec := d.side(append(slices.Clip(files[2:]), file), machines[0], &f)
		both.Merge(spec)
		return side
	})
	differences := compare.Nodes(sides[0], sides[1], machines, &f)
	if printFindings(cmd, both, f); f.HasErrors() {
		return errReported
	}
	text := compare.Report{
		Differences: differences, InstanceType: machines[0].Instance.Type, ShowSecrets: d.showSecrets, Style: term.StyleFor(cmd.OutOrStdout()),
		Masks: []secrets.Mask{secrets.In(sides[0].UserData), secrets.In(sides[1].UserData)},
	}.Text()
	if _, err := io.WriteString(cmd.OutOrStdout(), text); err != nil || len(differences) == 0 {
		return err
	}
	return errReported
}

// side reads one input. Of its findings, the notes say nothing about how the nodes differ.
func (d *diffCommand) side(files []input.File, facts node.Facts, f *finding.List) (plan.Preview, node.Spec) {
	var found finding.List
	in := input.Read(files, input.Options{}, &found)
	// --select is for whichever side has a choice to make.
	if found.HasErrors() && d.inputs.selected != "" {
		found = nil
		in = input.Read(files, input.Options{Select: d.inputs.selected}, &found)
	}
	n := translate.Split(in)
	whole, _, found := plan.Preview{UserData: n.Whole(), Flags: d.inputs.spec(), Findings: found}.Merge(facts)
	for _, each := range plan.Draft(whole, facts, found).Findings {
		if each.Severity != finding.Note {
			*f = append(*f, each)
		}
	}
	return plan.Preview{UserData: compare.Settled(n), Flags: d.inputs.spec()}, whole
}
