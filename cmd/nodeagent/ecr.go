package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/nodeagent/nodeagent/internal/awsapi"
	"github.com/nodeagent/nodeagent/internal/kubelet"
)

const (
	maxProviderRequest = 1 << 20

	// A login to public ECR only raises the rate limit, so it must not hold a pull up for long, or often.
	publicLoginTimeout = 5 * time.Second
	anonymousFor       = 10 * time.Minute
)

type providerResponse struct {
	Kind          string                  `json:"kind"`
	APIVersion    string                  `json:"apiVersion"`
	CacheKeyType  string                  `json:"cacheKeyType"`
	CacheDuration string                  `json:"cacheDuration"`
	Auth          map[string]providerAuth `json:"auth"`
}

type providerAuth struct {
	Username string `json:"username"`
	Password string `json:"password"`
}

func newECRCredentialsCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "ecr-credentials",
		Short: "Log in to ECR, as kubelet's image credential provider",
		Long: `Read kubelet's CredentialProviderRequest from standard input, and print a login for the image's ECR registry.
The instance role needs the IAM permission ecr:GetAuthorizationToken.`,
		Example: `  echo '{"apiVersion": "` + kubelet.ProviderAPIVersion + `", "kind": "CredentialProviderRequest",
    "image": "123456789012.dkr.ecr.us-west-2.amazonaws.com/app"}' | nodeagent ecr-credentials`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			registry, err := requestedRegistry(cmd.InOrStdin())
			if err != nil {
				return err
			}
			response := providerResponse{
				Kind: "CredentialProviderResponse", APIVersion: kubelet.ProviderAPIVersion,
				CacheKeyType: "Registry", Auth: map[string]providerAuth{},
			}
			switch login, err := registryLogin(cmd.Context(), registry); {
			case err == nil:
				// Half, so that a password from kubelet's cache outlasts the slowest pull.
				response.CacheDuration = (login.ValidFor / 2).Round(time.Second).String()
				response.Auth[registry.Host] = providerAuth{login.Username, login.Password}
			case registry.Public():
				cmd.PrintErrf("nodeagent: pulling from %s without a login: %v\n", registry.Host, err)
				response.CacheDuration = anonymousFor.String()
			default:
				return err
			}
			return json.NewEncoder(cmd.OutOrStdout()).Encode(response)
		},
	}
}

func requestedRegistry(stdin io.Reader) (awsapi.Registry, error) {
	var request struct{ APIVersion, Kind, Image string }
	if err := json.NewDecoder(io.LimitReader(stdin, maxProviderRequest)).Decode(&request); err != nil {
		return awsapi.Registry{}, fmt.Errorf("read a CredentialProviderRequest from standard input: %w", err)
	}
	if request.APIVersion != kubelet.ProviderAPIVersion || request.Kind != "CredentialProviderRequest" {
		return awsapi.Registry{}, fmt.Errorf("the request is a %q of %q; only a CredentialProviderRequest of %s is understood",
			request.Kind, request.APIVersion, kubelet.ProviderAPIVersion)
	}
	return awsapi.ParseRegistry(request.Image)
}

func registryLogin(ctx context.Context, registry awsapi.Registry) (awsapi.Login, error) {
	timeout := pluginTimeout
	if registry.Public() {
		timeout = publicLoginTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	metadata, err := pluginMetadata()
	if err != nil {
		return awsapi.Login{}, err
	}
	return awsapi.New(metadata, "", os.Getenv).RegistryLogin(ctx, registry)
}
