package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/nodeagent/nodeagent/internal/awsapi"
	"github.com/nodeagent/nodeagent/internal/imds"
	"github.com/nodeagent/nodeagent/internal/kubelet"
)

// pluginTimeout leaves time to say what went wrong before kubelet kills a plugin, after a minute.
const pluginTimeout = 45 * time.Second

const execCredentialV1 = "client.authentication.k8s.io/v1"

type execCredential struct {
	Kind       string   `json:"kind"`
	APIVersion string   `json:"apiVersion"`
	Spec       struct{} `json:"spec"`
	Status     struct {
		ExpirationTimestamp string `json:"expirationTimestamp"`
		Token               string `json:"token"`
	} `json:"status"`
}

func newTokenCommand() *cobra.Command {
	var cluster, region string
	cmd := &cobra.Command{
		Use:   "token --cluster-name NAME",
		Short: "Print a token for an EKS cluster, as kubelet's credential plugin",
		Long: `Print an ExecCredential for an EKS cluster, as "aws eks get-token" does. It is signed with
AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY if they are set, and otherwise with the instance role.
Nothing is sent to AWS.`,
		Example: "  nodeagent token --cluster-name demo --region us-west-2",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cluster == "" {
				return usagef("--cluster-name is required")
			}
			ctx, cancel := context.WithTimeout(cmd.Context(), pluginTimeout)
			defer cancel()
			credential, err := clusterCredential(ctx, cluster, region)
			if err != nil {
				return err
			}
			return json.NewEncoder(cmd.OutOrStdout()).Encode(credential)
		},
	}
	cmd.Flags().StringVar(&cluster, "cluster-name", "", "the cluster's `name`, or on a local Outpost its ID")
	cmd.Flags().StringVar(&region, "region", "", "the cluster's `region` (default: AWS_REGION, AWS_DEFAULT_REGION, then this instance's)")
	return cmd
}

func clusterCredential(ctx context.Context, cluster, region string) (*execCredential, error) {
	apiVersion, err := execAPIVersion(os.Getenv("KUBERNETES_EXEC_INFO"))
	if err != nil {
		return nil, err
	}
	metadata, err := pluginMetadata()
	if err != nil {
		return nil, err
	}
	if region = cmp.Or(region, os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")); region == "" {
		if metadata == nil {
			return nil, usagef("--region is required, as this is not an EC2 instance")
		}
		if region, err = metadata.Region(ctx); err != nil {
			return nil, err
		}
	}
	token, err := awsapi.New(metadata, region, os.Getenv).Token(ctx, cluster)
	if err != nil {
		return nil, err
	}
	credential := &execCredential{Kind: "ExecCredential", APIVersion: apiVersion}
	credential.Status.Token = token.Value
	credential.Status.ExpirationTimestamp = token.Expires.UTC().Format(time.RFC3339)
	return credential, nil
}

// execAPIVersion is the version that the caller asked for. It refuses an answer in any other.
func execAPIVersion(info string) (string, error) {
	var asked struct{ APIVersion string }
	if err := json.Unmarshal([]byte(cmp.Or(info, "{}")), &asked); err != nil {
		return "", fmt.Errorf("KUBERNETES_EXEC_INFO is not an ExecCredential: %w", err)
	}
	version := cmp.Or(asked.APIVersion, kubelet.ExecAPIVersion)
	if version != execCredentialV1 && version != kubelet.ExecAPIVersion {
		return "", fmt.Errorf("KUBERNETES_EXEC_INFO asks for %q; set the kubeconfig's exec.apiVersion to %s", version, execCredentialV1)
	}
	return version, nil
}

// pluginMetadata returns nil off EC2 if there are static keys to use instead.
func pluginMetadata() (*imds.Client, error) {
	metadata, err := imds.New()
	if errors.Is(err, imds.ErrNotEC2) && os.Getenv("AWS_ACCESS_KEY_ID") != "" {
		return nil, nil
	}
	return metadata, err
}
