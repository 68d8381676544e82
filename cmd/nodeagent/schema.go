package main

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/nodeagent/nodeagent/internal/dialect/native"
)

func newSchemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "schema",
		Short:   "Print the JSON Schema of kind: Node, for editors",
		Example: `  nodeagent schema > node.schema.json`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := io.WriteString(cmd.OutOrStdout(), native.Schema().JSON())
			return err
		},
	}
}
