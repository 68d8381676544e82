package awsapi

import (
	"context"
	"encoding/base64"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nodeagent/nodeagent/internal/awsmock"
	"github.com/nodeagent/nodeagent/internal/imds"
	"github.com/nodeagent/nodeagent/internal/node"
)

const instanceID = "i-0123456789abcdef0"

type variables map[string]string

func (v variables) get(name string) string { return v[name] }

// world is an instance in simulated time, whose every connection goes to a mock in memory.
type world struct {
	*awsmock.Server
	client    *Client
	env       variables
	transport *http.Transport
	start     time.Time
}

func simulate(t *testing.T, change func(*awsmock.Settings), test func(*testing.T, *world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := &world{Server: awsmock.New(), start: time.Now(), env: variables{"AWS_EC2_METADATA_SERVICE_ENDPOINT": "http://imds.invalid"}}
		w.Update(change)
		pipe := awsmock.NewPipe(w.Server)
		defer pipe.Close()
		metadata, err := imds.NewOn(imds.Machine{Getenv: w.env.get, Dial: pipe.Dial})
		if err != nil {
			t.Fatal(err)
		}
		w.client = New(metadata, "us-west-2", w.env.get)
		w.transport = w.client.transport.(*http.Transport)
		w.transport.DialContext, w.transport.DialTLSContext = pipe.Dial, pipe.Dial
		test(t, w)
	})
}

func unchanged(*awsmock.Settings) {}

func faults(list ...awsmock.Fault) func(*awsmock.Settings) {
	return func(s *awsmock.Settings) { s.Faults = list }
}

func (w *world) after(delay time.Duration, change func(*awsmock.Settings)) {
	time.AfterFunc(delay, func() { w.Update(change) })
}

func (w *world) lastHost() string {
	requests := w.Requests()
	return requests[len(requests)-1].Host
}

func (w *world) wantName(t *testing.T) {
	t.Helper()
	if got, err := w.client.PrivateDNSName(t.Context(), instanceID); got != "ip-10-99-0-10.us-west-2.compute.internal" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want %q in it", err, part)
		}
	}
}

func errorOf[T any](_ T, err error) error { return err }

var calls = []struct {
	name, endpoint, denial, throttle string
	make                             func(context.Context, *Client) error
}{
	{"eks:DescribeCluster", "https://eks.us-west-2.amazonaws.com", "AccessDeniedException", "TooManyRequestsException",
		func(ctx context.Context, c *Client) error { return errorOf(c.DescribeCluster(ctx, "demo")) }},
	{"ec2:DescribeInstances", "https://ec2.us-west-2.amazonaws.com", "UnauthorizedOperation", "RequestLimitExceeded",
		func(ctx context.Context, c *Client) error { return errorOf(c.PrivateDNSName(ctx, instanceID)) }},
	{"ec2:DescribeInstanceTypes", "https://ec2.us-west-2.amazonaws.com", "UnauthorizedOperation", "RequestLimitExceeded",
		func(ctx context.Context, c *Client) error { return errorOf(c.Capacity(ctx, "m5d.xlarge")) }},
	{"ecr:GetAuthorizationToken", "https://api.ecr.eu-west-1.amazonaws.com", "AccessDeniedException", "ThrottlingException",
		func(ctx context.Context, c *Client) error {
			return errorOf(c.RegistryLogin(ctx, Registry{api: service{name: "ecr", region: "eu-west-1"}}))
		}},
}

func TestEveryFailureEndsAndNamesTheCallTheEndpointAndThePermission(t *testing.T) {
	for _, call := range calls {
		for _, test := range []struct {
			fault  awsmock.Fault
			want   string
			within time.Duration
		}{
			{awsmock.Fault{Code: call.denial}, "give the instance role node the IAM permission " + call.name, 0},
			{awsmock.Fault{Status: 403, Body: "<html>"}, "lacks the IAM permission " + call.name, 0},
			{awsmock.Fault{Code: call.throttle}, "raise the account's limit for " + call.name, 15 * time.Minute},
			{awsmock.Fault{Drop: true}, "a proxy to it, and the IAM permission " + call.name, 125 * time.Second},
			{awsmock.Fault{Hang: true}, "unreachable (no answer in time)", 165 * time.Second},
			{awsmock.Fault{Status: 502}, "502 Bad Gateway", 310 * time.Second},
			{awsmock.Fault{Body: "<html></html>"}, "not in the API's format", 125 * time.Second},
			{awsmock.Fault{Code: "AuthFailure"}, "does not accept the keys of the instance role node", 23 * time.Second},
		} {
			test.fault.Match = call.name
			simulate(t, faults(test.fault), func(t *testing.T, w *world) {
				wantError(t, call.make(t.Context(), w.client), "call "+call.name+" at "+call.endpoint+": ", test.want)
				if took := time.Since(w.start); took > test.within {
					t.Errorf("%+v took %s", test.fault, took)
				}
			})
		}
	}
}

func TestTransientFaultsAreWaitedOut(t *testing.T) {
	for _, call := range calls {
		for _, fault := range []awsmock.Fault{{Code: call.throttle}, {Status: 429}, {Status: 500}, {Code: "ExpiredTokenException"}, {Drop: true}, {Hang: true}} {
			fault.Match, fault.Times = call.name, 3
			simulate(t, faults(fault), func(t *testing.T, w *world) {
				if err := call.make(t.Context(), w.client); err != nil || w.Count(call.name) != 4 {
					t.Errorf("%+v: got %v after %d requests", fault, err, w.Count(call.name))
				}
			})
		}
	}
}

func TestAWrongClockIsCorrected(t *testing.T) {
	for _, call := range calls {
		for _, skew := range []time.Duration{time.Hour, -48 * time.Hour} {
			simulate(t, func(s *awsmock.Settings) { s.ClockSkew = skew }, func(t *testing.T, w *world) {
				if err := call.make(t.Context(), w.client); err != nil || w.Count(call.name) != 2 {
					t.Errorf("%s, %s: got %v after %d requests", call.name, skew, err, w.Count(call.name))
				}
			})
		}
	}
}

func TestAShorterDeadlineWinsAndKeepsTheCause(t *testing.T) {
	for match, want := range map[string]string{"eks": "unreachable (no answer in time)", "meta-data/iam": "no answer from IMDS"} {
		simulate(t, faults(awsmock.Fault{Match: match, Hang: true}), func(t *testing.T, w *world) {
			ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
			defer cancel()
			wantError(t, errorOf(w.client.DescribeCluster(ctx, "demo")), "gave up after 3s", want)
		})
	}
}

func TestDescribeCluster(t *testing.T) {
	for _, want := range []node.ClusterInfo{
		{Endpoint: "https://a.example", CertificateAuthority: "Q0E=", ServiceCIDR: "10.100.0.0/16"},
		{Endpoint: "https://a.example", CertificateAuthority: "Q0E=", ServiceCIDR: "fd00::/108", ID: "1234", Outpost: true},
	} {
		simulate(t, func(s *awsmock.Settings) { s.Cluster = node.ClusterInfo{} }, func(t *testing.T, w *world) {
			w.after(9*time.Minute, func(s *awsmock.Settings) { s.Cluster = want }) // it is CREATING until then
			if got, err := w.client.DescribeCluster(t.Context(), "demo"); got != want || err != nil {
				t.Errorf("got %+v, %v", got, err)
			}
			wantError(t, errorOf(w.client.DescribeCluster(t.Context(), "a b/c?")), "No cluster found for name: a b/c?", "that it is in us-west-2")
		})
	}
}

func TestANameThatEC2DoesNotHaveYet(t *testing.T) {
	simulate(t, func(s *awsmock.Settings) { s.Instance.ID, s.PrivateDNSName = "i-other", "" }, func(t *testing.T, w *world) {
		w.after(20*time.Second, func(s *awsmock.Settings) { s.Instance.ID = instanceID })
		wantError(t, errorOf(w.client.PrivateDNSName(t.Context(), instanceID)), "gave up after 5m", "no PrivateDnsName", "DNS hostnames")
		w.after(time.Minute, func(s *awsmock.Settings) { *s = awsmock.Defaults() })
		w.wantName(t)
	})
}

func TestCapacityCountsTheDefaultCard(t *testing.T) {
	simulate(t, unchanged, func(t *testing.T, w *world) {
		want := node.Capacity{VCPUs: 4, MemoryMiB: 16384, ENIs: 4, IPv4PerENI: 15, NVMeDisks: 1, NVMeDiskGB: 150}
		if got, err := w.client.Capacity(t.Context(), "m5d.xlarge"); got != want || err != nil {
			t.Errorf("got %+v, %v", got, err)
		}
		wantError(t, errorOf(w.client.Capacity(t.Context(), "z9.huge")), "InvalidInstanceType")
	})
}

func TestDisksThatAreNotNVMeAreNotCounted(t *testing.T) {
	page, err := readTypes([]byte(`<DescribeInstanceTypesResponse><instanceTypeSet><item><instanceStorageInfo><nvmeSupport>unsupported</nvmeSupport>
<disks><item><count>3</count><sizeInGB>2048</sizeInGB></item></disks></instanceStorageInfo></item></instanceTypeSet></DescribeInstanceTypesResponse>`))
	if err != nil || page.Types[0].capacity().NVMeDisks != 0 {
		t.Errorf("got %+v, %v", page, err)
	}
}

func TestCredentials(t *testing.T) {
	simulate(t, func(s *awsmock.Settings) { s.Role = "" }, func(t *testing.T, w *world) {
		wantError(t, errorOf(w.client.PrivateDNSName(t.Context(), instanceID)), "ec2:DescribeInstances", "attach an instance profile")
		w.after(5*time.Second, func(s *awsmock.Settings) { s.Role = "node" })
		w.wantName(t)
		w.wantName(t)
		w.Update(func(s *awsmock.Settings) { s.Keys.Secret = "rotated" })
		w.wantName(t)
		if got := w.Count("meta-data/iam/security-credentials/node"); got != 2 {
			t.Errorf("fetched the role's keys %d times, want once and once after they changed", got)
		}

		w.Update(func(s *awsmock.Settings) { s.Role, s.Keys = "", awsmock.Keys{ID: "STATIC", Secret: "secret"} })
		w.env["AWS_ACCESS_KEY_ID"] = "STATIC"
		wantError(t, errorOf(w.client.PrivateDNSName(t.Context(), instanceID)), "set both, or neither")
		w.env["AWS_SECRET_ACCESS_KEY"] = "secret"
		w.wantName(t)
	})
}

func TestARefusalDoesNotRepeatTheSessionToken(t *testing.T) {
	body := `{"__type": "InvalidSignatureException", "message": "No match.\n\nThe Canonical String:\nx-amz-security-token:hunter2"}`
	if got := readRefusal(&http.Response{}, []byte(body)).Error(); got != "InvalidSignatureException: No match" {
		t.Errorf("got %q", got)
	}
}

func FuzzAnswers(f *testing.F) {
	f.Add([]byte(`{"__type": "a#b:c", "cluster": {"status": "FAILED"}, "authorizationData": []}`))
	f.Add([]byte(`<Response><Errors><Error><Code>A</Code><Message>b&#10;c</Message></Error></Errors></Response>`))
	f.Fuzz(func(t *testing.T, body []byte) {
		if r := readRefusal(&http.Response{}, body); strings.Contains(r.message, "\n") {
			t.Errorf("got %q", r.message)
		}
		if info, err := readCluster(body); err == nil && info.Endpoint == "" {
			t.Error("accepted a cluster without an endpoint")
		}
		readGrant(body, false)
	})
}

func TestProxy(t *testing.T) {
	simulate(t, unchanged, func(t *testing.T, w *world) {
		w.transport.DialContext = func(_ context.Context, _, address string) (net.Conn, error) {
			return nil, errors.Join(errors.New("dialled "+address), syscall.ECONNREFUSED)
		}
		for value, want := range map[string]string{
			"http://me:hunter2@proxy.invalid:3128":    "through the proxy proxy.invalid:3128",
			"me:hunter2@proxy.invalid:3128/":          "dialled proxy.invalid:3128",
			"http://me:hunter2#x@proxy.invalid":       "https_proxy is not a URL",
			"http://hunter2:1/x@proxy.invalid":        "https_proxy is not a URL",
			"http://me:a@hunter2/x@proxy.invalid":     "https_proxy is not a URL",
			"http://me:hunter2%zz@proxy.invalid:3128": "https_proxy is not a URL",
		} {
			w.env["https_proxy"] = value
			_, err := w.client.PrivateDNSName(t.Context(), instanceID)
			if wantError(t, err, want); err != nil && strings.Contains(err.Error(), "hunter2") {
				t.Errorf("the password is in %q", err)
			}
		}
		w.env["https_proxy"], w.env["NO_PROXY"] = "proxy.invalid", "localhost, .amazonaws.com"
		w.wantName(t)
	})
}

func TestAProxyIsGivenItsPassword(t *testing.T) {
	simulate(t, unchanged, func(t *testing.T, w *world) {
		proxy := awsmock.NewPipe(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Proxy-Authorization") != "Basic "+base64.StdEncoding.EncodeToString([]byte("me:a#b")) {
				_, _ = io.Copy(io.Discard, r.Body)
				rw.WriteHeader(http.StatusProxyAuthRequired)
				return
			}
			w.ServeHTTP(rw, r)
		}))
		defer proxy.Close()
		w.transport.DialContext = proxy.Dial
		w.env["AWS_ENDPOINT_URL"], w.env["HTTP_PROXY"] = "http://aws.invalid", "http://proxy.invalid"
		wantError(t, errorOf(w.client.PrivateDNSName(t.Context(), instanceID)), "407 Proxy Authentication Required")
		w.env["HTTP_PROXY"] = "http://me:a%23b@proxy.invalid"
		w.wantName(t)
	})
}

func TestToken(t *testing.T) {
	simulate(t, unchanged, func(t *testing.T, w *world) {
		w.env["AWS_ENDPOINT_URL"], w.env["AWS_USE_DUALSTACK_ENDPOINT"] = "http://aws.invalid", "true"
		token, err := w.client.Token(t.Context(), "demo")
		signed, _ := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(token.Value, "k8s-aws-v1."))
		if err != nil || !strings.HasPrefix(string(signed), "https://sts.us-west-2.amazonaws.com/?Action=GetCallerIdentity&") {
			t.Fatalf("got %s, %v", signed, err)
		}
		time.Sleep(time.Until(token.Expires))
		if !awsmock.Defaults().Accepts(token.Value) || time.Since(w.start) != 14*time.Minute {
			t.Errorf("the token is not good for 14 minutes: %+v", token)
		}
		time.Sleep(6*time.Hour - 15*time.Minute)
		if token, err = w.client.Token(t.Context(), "demo"); err != nil || time.Until(token.Expires) != time.Minute {
			t.Errorf("the token outlives the keys: %+v, %v", token, err)
		}
	})
}
