package imds

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/nodeagent/nodeagent/internal/retry"
)

const credentialsPath = "iam/security-credentials/"

// A role's credentials can arrive some seconds after the instance starts.
var late = retry.Backoff{First: 50 * time.Millisecond, Max: 500 * time.Millisecond, Patience: time.Minute}

// Credentials returns the instance role's current credentials, waiting for them if they are late.
func (c *Client) Credentials(ctx context.Context) (aws.Credentials, error) {
	roles, err := c.text(ctx, metadata(credentialsPath), awaited)
	if err != nil {
		return aws.Credentials{}, err
	}
	role, _, _ := strings.Cut(roles, "\n")
	var doc struct {
		Code, Message, AccessKeyID, SecretAccessKey, Token string
		Expiration                                         time.Time
	}
	_, err = c.fetch(ctx, metadata(credentialsPath+role), func(body []byte, err error) ([]byte, error) {
		if _, err := awaited(body, err); err != nil {
			return nil, err
		}
		if json.Unmarshal(body, &doc) != nil { // its message could quote a secret
			return nil, errors.New("the answer is not a credentials document")
		}
		if doc.Code != "Success" {
			return nil, late.Again(fmt.Errorf("EC2 could not assume the role (%s: %s); its trust policy must allow ec2.amazonaws.com", doc.Code, doc.Message))
		}
		return body, nil
	})
	if err != nil {
		return aws.Credentials{}, err
	}
	return aws.Credentials{
		AccessKeyID: doc.AccessKeyID, SecretAccessKey: doc.SecretAccessKey, SessionToken: doc.Token,
		CanExpire: true, Expires: doc.Expiration, Source: "the instance role " + role,
	}, nil
}

func awaited(body []byte, err error) ([]byte, error) {
	if errors.Is(err, errAbsent) || (err == nil && len(body) == 0) {
		return nil, late.Again(errors.New("IMDS has no credentials; attach an instance profile with a role to the instance"))
	}
	return body, err
}
