package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/samber/lo"
	"github.com/spf13/cobra"
)

const manFiles = `.SH FILES
.TP
.I /etc/nodeagent/conf.d/
Settings baked into the image, read before the user\-data.
.TP
.I /etc/eks/nodeadm.d/
Overrides, read after the scripts.
.TP
.I /var/log/nodeagent/
Each script's output.
.TP
.I /var/lib/nodeagent/state.json
What the agent remembers about this instance.
`

// The page is made here, since cobra's generator would bring a Markdown engine into the boot's binary.
func newManCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "man",
		Short:  "Print the man page",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := io.WriteString(cmd.OutOrStdout(), manPage(cmd.Root()))
			return err
		},
	}
}

func manPage(root *cobra.Command) string {
	var page strings.Builder
	fmt.Fprintf(&page, ".TH NODEAGENT 1 \"\" \"nodeagent %s\"\n.SH NAME\nnodeagent \\- %s\n", root.Version, roff(root.Short))
	fmt.Fprintf(&page, ".SH SYNOPSIS\n.B nodeagent\n.I COMMAND\n[options]\n.SH DESCRIPTION\n%s\n.SH COMMANDS\n", roff(root.Long))
	for _, cmd := range root.Commands() {
		if !cmd.IsAvailableCommand() {
			continue
		}
		fmt.Fprintf(&page, ".SS %s\n%s\n", roff(cmd.Use), roff(lo.CoalesceOrEmpty(cmd.Long, cmd.Short)))
		for _, block := range lo.Compact([]string{cmd.Flags().FlagUsagesWrapped(100), cmd.Example}) {
			fmt.Fprintf(&page, ".PP\n.nf\n%s\n.fi\n", roff(block))
		}
	}
	return page.String() + manFiles
}

func roff(text string) string {
	text = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, `"`, `\(dq`, "\n\n", "\n.PP\n", "\n.", "\n\\&.").Replace(text)
	return strings.TrimRight(text, "\n")
}
