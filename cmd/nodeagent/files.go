package main

import (
	"errors"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/nodeagent/nodeagent/internal/input"
)

// readFiles reads the named inputs; - is standard input.
func readFiles(cmd *cobra.Command, names []string) ([]input.File, error) {
	files := make([]input.File, len(names))
	for i, name := range names {
		var err error
		if files[i], err = readFile(cmd, name); err != nil {
			if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
				return nil, &fs.PathError{Op: "read", Path: name, Err: pathErr.Err}
			}
			return nil, err
		}
	}
	return files, nil
}

func readFile(cmd *cobra.Command, name string) (input.File, error) {
	if name == "-" {
		return input.ReadFile("stdin", cmd.InOrStdin())
	}
	file, err := os.Open(name)
	if err != nil {
		return input.File{}, err
	}
	defer func() { _ = file.Close() }()
	return input.ReadFile(name, file)
}
