package awsapi

import (
	"cmp"
	"context"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/nodeagent/nodeagent/internal/retry"
)

var (
	// policy outlasts 15,000 instances queueing at the 20 calls a second that EC2 allows an account.
	policy = retry.Policy{Timeout: 15 * time.Minute}

	// A longer Max would ease the load on AWS, but leave its bucket unused while the last of a fleet sleep.
	throttled   = retry.Backoff{First: 500 * time.Millisecond, Max: 20 * time.Second}
	unreachable = retry.Backoff{First: 50 * time.Millisecond, Max: 3 * time.Second, Patience: 2 * time.Minute}
	faulty      = retry.Backoff{First: 200 * time.Millisecond, Max: 10 * time.Second, Patience: 5 * time.Minute}
	// AWS's APIs are eventually consistent, and a new instance may ask before they have heard of it or its keys.
	notYet  = retry.Backoff{First: 200 * time.Millisecond, Max: 5 * time.Second, Patience: 5 * time.Minute}
	newKeys = retry.Backoff{First: 100 * time.Millisecond, Max: 3 * time.Second, Patience: 20 * time.Second}
	// EKS takes about ten minutes to make a cluster.
	creating = retry.Backoff{First: 2 * time.Second, Max: 15 * time.Second}
)

// refusal is an error that AWS answered with.
type refusal struct {
	status        int
	code, message string
}

func (r refusal) Error() string {
	if r.code == "" {
		return fmt.Sprintf("the answer was %d %s", r.status, http.StatusText(r.status))
	}
	return r.code + ": " + r.message
}

// readRefusal reads EC2's XML and the other services' JSON. Any other body, such as a proxy's page, is left out.
func readRefusal(response *http.Response, body []byte) refusal {
	var doc struct {
		Code    string `json:"__type" xml:"Errors>Error>Code"`
		Message string `json:"message" xml:"Errors>Error>Message"`
	}
	if json.Unmarshal(body, &doc) != nil {
		_ = xml.Unmarshal(body, &doc)
	}
	code, _, _ := strings.Cut(cmp.Or(response.Header.Get("X-Amzn-Errortype"), doc.Code), ":")
	// After its first line, a complaint about a signature repeats the request, session token included.
	message, _, _ := strings.Cut(doc.Message, "\n")
	message, _, _ = strings.Cut(message, " Encoded authorization failure message")
	return refusal{response.StatusCode, code[strings.LastIndex(code, "#")+1:], strings.TrimSuffix(message, ".")}
}

// judge adds the cure to a refusal and says whether to try again.
func (c *Client) judge(k call, keys aws.Credentials, response *http.Response, body []byte) error {
	r := readRefusal(response, body)
	switch r.code {
	case "UnauthorizedOperation", "AccessDenied", "AccessDeniedException":
		return fmt.Errorf("denied (%w); give %s the IAM permission %s", r, keys.Source, k.permission())
	case "RequestLimitExceeded", "Throttling", "ThrottlingException", "TooManyRequestsException":
		return overLimit(k, r)
	case "InvalidInstanceID.NotFound":
		return notYet.Again(r)
	case "AuthFailure", "RequestExpired", "SignatureDoesNotMatch", "InvalidSignatureException", "RequestInTheFuture",
		"InvalidClientTokenId", "UnrecognizedClientException", "ExpiredToken", "ExpiredTokenException":
		// The codes do not tell a wrong clock from stale keys, so mend both.
		c.role.Store(nil)
		if theirs, err := http.ParseTime(response.Header.Get("Date")); err == nil {
			c.skew.Store(int64(time.Until(theirs)))
		}
		return newKeys.Again(fmt.Errorf("AWS does not accept the keys of %s (%w)", keys.Source, r))
	}
	switch {
	case r.status == http.StatusTooManyRequests:
		return overLimit(k, r)
	case r.status >= http.StatusInternalServerError, r.status == http.StatusRequestTimeout:
		return faulty.Again(r)
	case r.status == http.StatusForbidden:
		return fmt.Errorf("denied (%w); a proxy or a VPC endpoint's policy may be in the way, or %s lacks the IAM permission %s", r, keys.Source, k.permission())
	}
	return r
}

func (k call) permission() string {
	if k.service.name == ecrPublic {
		return k.name() + ", and sts:GetServiceBearerToken"
	}
	return k.name()
}

func overLimit(k call, r refusal) error {
	return throttled.Again(fmt.Errorf("throttled (%w); start fewer instances at once, or ask AWS to raise the account's limit for %s", r, k.name()))
}

func noAnswer(k call, err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		err = errors.New("no answer in time")
	}
	return unreachable.Again(fmt.Errorf("unreachable (%w); the node needs a route, a VPC endpoint or a proxy to it, and the IAM permission %s", err, k.permission()))
}

// garbled is for a success that cannot be read, as from a proxy's login page. It quotes nothing, as the body may hold a password.
func garbled() error {
	return unreachable.Again(errors.New("the answer is not in the API's format; check the endpoint and any proxy"))
}
