package main

import (
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nodeagent/nodeagent/internal/dialect/karpenter"
	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/input"
	"github.com/nodeagent/nodeagent/internal/mimeparts"
	"github.com/nodeagent/nodeagent/internal/node"
)

func newConvertCommand() *cobra.Command {
	var to string
	versions := []string{karpenter.V1, karpenter.V1Beta1}
	cmd := &cobra.Command{
		Use:   "convert --to VERSION FILE...",
		Short: "Convert Karpenter NodePools between v1beta1 and v1",
		Long: `Prints the files with their NodePools in the other version, and warns of what that version cannot hold.
NodePools keep their comments and key order, and other documents pass through. - is standard input.`,
		Example: `  nodeagent convert --to karpenter.sh/v1 nodepool.yaml
  kubectl get nodepools -o yaml | nodeagent convert --to karpenter.sh/v1beta1 -`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			i := slices.IndexFunc(versions, func(version string) bool { return strings.HasSuffix("/"+version, "/"+strings.ToLower(to)) })
			if i < 0 {
				return usagef("--to is %s, not %q; for user-data, use assemble", strings.Join(versions, " or "), to)
			}
			files, err := readFiles(cmd, args)
			if err != nil {
				return err
			}
			var f finding.List
			text := convertFiles(files, versions[i], &f)
			if printFindings(cmd, node.Spec{}, f); f.HasErrors() {
				return errReported
			}
			_, err = io.WriteString(cmd.OutOrStdout(), text)
			return err
		},
	}
	cmd.Flags().StringVar(&to, "to", "", "the `VERSION`: "+strings.Join(versions, " or "))
	_ = cmd.MarkFlagRequired("to")
	_ = cmd.RegisterFlagCompletionFunc("to", cobra.FixedCompletions(versions, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func convertFiles(files []input.File, to string, f *finding.List) string {
	var texts []string
	pools := 0
	for _, file := range files {
		for _, part := range mimeparts.Read(file.Name, file.Data, f) {
			if part.Kind != mimeparts.Documents {
				f.Errorf(part.At, "this is %s, and convert reads only manifests; for user-data, use assemble", part.Kind)
				continue
			}
			text, count := karpenter.ConvertFile(part.Body, part.At, to, f)
			texts, pools = append(texts, strings.TrimSuffix(text, "\n")+"\n"), pools+count
		}
	}
	if pools == 0 && !f.HasErrors() {
		f.Errorf(finding.Named(files[0].Name), "there is no NodePool to convert")
	}
	return strings.Join(texts, "---\n")
}
