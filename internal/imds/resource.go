package imds

import (
	"context"
	"errors"
	"io"

	sdk "github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
)

// resource is something that IMDS serves.
type resource struct {
	path string
	read func(context.Context, *sdk.Client) (io.ReadCloser, error)
}

func metadata(path string) resource {
	return resource{"meta-data/" + path, func(ctx context.Context, c *sdk.Client) (io.ReadCloser, error) {
		out, err := c.GetMetadata(ctx, &sdk.GetMetadataInput{Path: path})
		if err != nil {
			return nil, err
		}
		return out.Content, nil
	}}
}

func dynamic(path string) resource {
	return resource{"dynamic/" + path, func(ctx context.Context, c *sdk.Client) (io.ReadCloser, error) {
		out, err := c.GetDynamicData(ctx, &sdk.GetDynamicDataInput{Path: path})
		if err != nil {
			return nil, err
		}
		return out.Content, nil
	}}
}

func userData() resource {
	return resource{"user-data", func(ctx context.Context, c *sdk.Client) (io.ReadCloser, error) {
		out, err := c.GetUserData(ctx, nil)
		if err != nil {
			return nil, err
		}
		return out.Content, nil
	}}
}

// verdict judges each answer, 404 included, and may ask for another.
type verdict func(body []byte, err error) ([]byte, error)

func required(body []byte, err error) ([]byte, error) { return body, err }

func optional(body []byte, err error) ([]byte, error) {
	if errors.Is(err, errAbsent) {
		return nil, nil
	}
	return body, err
}
