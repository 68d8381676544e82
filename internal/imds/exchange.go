package imds

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
)

// tokenSeconds is the longest life that IMDS gives a token.
const tokenSeconds = "21600"

// An endpoint is one address of IMDS, with the session token that it gave.
type endpoint struct {
	url       string
	transport http.RoundTripper // which follows no redirect
	// token holds the token, or "". Only the request that has taken it out may ask for a new one.
	token chan string
}

func newEndpoint(url string, transport http.RoundTripper) endpoint {
	e := endpoint{url, transport, make(chan string, 1)}
	e.token <- ""
	return e
}

// read makes one attempt. Its error says whether to try again, unless the endpoint was unreachable.
func (e endpoint) read(ctx context.Context, r resource) ([]byte, error) {
	token, err := e.session(ctx, "")
	if err != nil {
		return nil, err
	}
	body, status, err := e.send(ctx, http.MethodGet, string(r), "X-Aws-Ec2-Metadata-Token", token)
	if status == http.StatusUnauthorized {
		_, _ = e.session(ctx, token) // if this fails, so will the next attempt, which says why
	}
	return body, err
}

// session returns the shared token, asking for one if there is none or it is the expired one.
func (e endpoint) session(ctx context.Context, expired string) (token string, err error) {
	select {
	case token = <-e.token:
		defer func() { e.token <- token }()
	case <-ctx.Done():
		return "", e.silence(ctx, ctx.Err())
	}
	if token != "" && token != expired {
		return token, nil
	}
	body, _, err := e.send(ctx, http.MethodPut, "api/token", "X-Aws-Ec2-Metadata-Token-Ttl-Seconds", tokenSeconds)
	return string(body), err
}

func (e endpoint) send(ctx context.Context, method, path, header, value string) (body []byte, status int, err error) {
	address, err := url.JoinPath(e.url, "latest", (&url.URL{Path: path}).EscapedPath())
	if err != nil {
		return nil, 0, err
	}
	request, err := http.NewRequestWithContext(ctx, method, address, nil)
	if err != nil {
		return nil, 0, err
	}
	request.Header.Set(header, value)
	response, err := e.transport.RoundTrip(request)
	if err == nil {
		defer response.Body.Close()
		body, err = io.ReadAll(response.Body)
	}
	switch {
	case err != nil:
		return nil, 0, e.silence(ctx, err)
	case response.StatusCode != http.StatusOK:
		return nil, response.StatusCode, e.refusal(method, response.StatusCode)
	}
	return body, response.StatusCode, nil
}

func (e endpoint) silence(ctx context.Context, err error) error {
	switch {
	case unreachable(err):
		return err
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return reconnect.Again(fmt.Errorf("no answer from IMDS at %s", e.url))
	}
	return reconnect.Again(fmt.Errorf("no usable answer from IMDS at %s: %w", e.url, err))
}

func (e endpoint) refusal(method string, status int) error {
	err := fmt.Errorf("IMDS at %s answered %d %s", e.url, status, http.StatusText(status))
	switch {
	case status == http.StatusUnauthorized, // the next attempt gets a new token
		status == http.StatusRequestTimeout, status == http.StatusTooManyRequests, status >= http.StatusInternalServerError:
		return busy.Again(err)
	case status == http.StatusForbidden:
		return fmt.Errorf("%w; set HttpEndpoint to enabled in the instance's metadata options", err)
	case method == http.MethodPut:
		return fmt.Errorf("%w to the request for a token; only IMDSv2 is supported", err)
	case status == http.StatusNotFound:
		return errAbsent
	}
	return err
}
