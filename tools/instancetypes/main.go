// Instancetypes refreshes the table that internal/instancetype embeds, from EC2's DescribeInstanceTypes.
//
//	go run ./tools/instancetypes internal/instancetype/instance-types.tsv us-east-1 us-west-2
//
// It takes keys from AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_SESSION_TOKEN.
// No region offers every type, so rows that the given regions do not list are kept.
package main

import (
	"context"
	"fmt"
	"maps"
	"os"

	"github.com/nodeagent/nodeagent/internal/awsapi"
	"github.com/nodeagent/nodeagent/internal/instancetype"
	"github.com/nodeagent/nodeagent/internal/node"
)

func main() {
	if len(os.Args) < 3 {
		fmt.Fprintln(os.Stderr, "usage: instancetypes FILE REGION...")
		os.Exit(2)
	}
	if err := refresh(context.Background(), os.Args[1], os.Args[2:], os.Getenv); err != nil {
		fmt.Fprintln(os.Stderr, "instancetypes:", err)
		os.Exit(1)
	}
}

func refresh(ctx context.Context, path string, regions []string, getenv func(string) string) error {
	types := map[string]node.Capacity{}
	for _, name := range instancetype.Names() {
		types[name], _ = instancetype.Lookup(name)
	}
	for _, region := range regions {
		offered, err := awsapi.New(nil, region, getenv).InstanceTypes(ctx)
		if err != nil {
			return err
		}
		maps.Copy(types, offered)
	}
	return os.WriteFile(path, instancetype.Format(types), 0o644)
}
