package imds

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// endpoint has an SDK client of its own, because the SDK asks for tokens at the address that
// the client was made with, whatever a call's options say.
type endpoint struct {
	url, address string
	sdk          *sdk.Client
}

// exchange is the last HTTP request that the SDK made for a read. The SDK's errors
// cannot be unwrapped when that was the request for a token, so we note what happened ourselves.
type exchange struct {
	method string
	status int
	err    error
}

type exchangeKey struct{}

func newEndpoint(url string, transport http.RoundTripper) endpoint {
	send := func(request *http.Request) (*http.Response, error) {
		response, err := transport.RoundTrip(request) // which follows no redirect
		last := request.Context().Value(exchangeKey{}).(*exchange)
		*last = exchange{method: request.Method, err: err}
		if err == nil {
			last.status = response.StatusCode
		}
		return response, err
	}
	return endpoint{url, addressOf(url), sdk.New(sdk.Options{
		Endpoint:              url,
		HTTPClient:            smithyhttp.ClientDoFunc(send),
		Retryer:               aws.NopRetryer{},
		EnableFallback:        aws.FalseTernary,
		DisableDefaultTimeout: true,
		// AWS_EC2_METADATA_DISABLED is set to steer other programs' credentials; a boot cannot do without IMDS.
		ClientEnableState: sdk.ClientEnabled,
	})}
}

// read makes one attempt. Its error says whether to try again, unless the endpoint was unreachable.
func (e endpoint) read(ctx context.Context, r resource) ([]byte, error) {
	var last exchange
	content, err := r.read(context.WithValue(ctx, exchangeKey{}, &last), e.sdk)
	switch {
	case err == nil:
		return io.ReadAll(content) // the SDK has it in memory
	case unreachable(last.err):
		return nil, last.err
	case last.status >= http.StatusMultipleChoices:
		return nil, e.refusal(last)
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return nil, reconnect.Again(fmt.Errorf("no answer from IMDS at %s", e.url))
	case last.err != nil:
		err = last.err
	}
	return nil, reconnect.Again(fmt.Errorf("no usable answer from IMDS at %s: %w", e.url, err))
}

func (e endpoint) refusal(x exchange) error {
	err := fmt.Errorf("IMDS at %s answered %d %s", e.url, x.status, http.StatusText(x.status))
	switch {
	case x.status == http.StatusUnauthorized, // the SDK has dropped the token and will get another
		x.status == http.StatusRequestTimeout, x.status == http.StatusTooManyRequests, x.status >= http.StatusInternalServerError:
		return busy.Again(err)
	case x.status == http.StatusForbidden:
		return fmt.Errorf("%w; set HttpEndpoint to enabled in the instance's metadata options", err)
	case x.method == http.MethodPut:
		return fmt.Errorf("%w to the request for a token; only IMDSv2 is supported", err)
	case x.status == http.StatusNotFound:
		return errAbsent
	}
	return err
}
