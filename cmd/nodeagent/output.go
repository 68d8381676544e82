package main

import (
	"encoding/json"
	"errors"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/plan"
	"github.com/nodeagent/nodeagent/internal/report"
	"github.com/nodeagent/nodeagent/internal/term"
)

// An outputFormat is the value of --output.
type outputFormat string

func (o *outputFormat) register(cmd *cobra.Command) {
	*o = "text"
	cmd.Flags().VarP(o, "output", "o", "the `FORMAT`: text or json")
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{"text", "json"}, cobra.ShellCompDirectiveNoFileComp))
}

func (o *outputFormat) String() string { return string(*o) }
func (o *outputFormat) Type() string   { return "string" }

func (o *outputFormat) Set(value string) error {
	if *o = outputFormat(strings.ToLower(value)); *o != "text" && *o != "json" {
		return errors.New("it is text or json")
	}
	return nil
}

func (o *outputFormat) print(cmd *cobra.Command, result interface{ Text(term.Style) string }) error {
	out := cmd.OutOrStdout()
	if *o == "text" {
		_, err := io.WriteString(out, result.Text(term.StyleFor(out)))
		return err
	}
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(result)
}

// printFindings writes findings to standard error, without the secrets of the spec that they are about.
func printFindings(cmd *cobra.Command, about node.Spec, f finding.List) {
	view := report.View{Plan: plan.Plan{Spec: about, Findings: f.Sorted()}, Style: term.StyleFor(cmd.ErrOrStderr())}
	cmd.PrintErr(view.FindingsText())
}
