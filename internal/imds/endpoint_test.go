package imds

import (
	"context"
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/nodeagent/nodeagent/internal/awsmock"
)

func TestEndpoints(t *testing.T) {
	const (
		defaults = "[http://169.254.169.254 http://[fd00:ec2::254]] <nil>"
		refusal  = "set AWS_EC2_METADATA_SERVICE_ENDPOINT to its URL"
	)
	type texts = map[string]string
	for name, test := range map[string]struct {
		env, files texts
		want       string
	}{
		"Nitro":         {nil, nitro, defaults},
		"Xen":           {nil, texts{"/sys/class/dmi/id/sys_vendor": "Xen\n", "/sys/hypervisor/uuid": "EC2E1916-9099\n"}, defaults},
		"another Xen":   {nil, texts{"/sys/class/dmi/id/sys_vendor": "Xen\n", "/sys/hypervisor/uuid": "0ec21916-9099\n"}, refusal},
		"another cloud": {nil, texts{"/sys/class/dmi/id/sys_vendor": "Google\n"}, refusal},
		"no firmware":   {nil, nil, refusal},
		"IPv6 mode":     {texts{endpointVariable + "_MODE": "ipv6"}, nitro, "[http://[fd00:ec2::254] http://169.254.169.254] <nil>"},
		"override":      {texts{endpointVariable: "http://mock:1338"}, nil, "[http://mock:1338] <nil>"},
		"no scheme":     {texts{endpointVariable: "mock:1338"}, nitro, "is not a URL such as http://127.0.0.1:1338"},
	} {
		endpoints, err := machine(test.env, test.files).endpoints()
		if got := fmt.Sprint(endpoints, err); !strings.HasSuffix(got, test.want) {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

func TestVariablesForOtherProgramsAreIgnored(t *testing.T) {
	t.Setenv("HTTP_PROXY", "http://proxy.invalid:3128")
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	pipe := awsmock.NewPipe(awsmock.New())
	defer pipe.Close()
	m := machine(map[string]string{endpointVariable: "http://imds.invalid/", "HTTP_PROXY": "http://proxy.invalid:3128"}, nil)
	m.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		if address != "imds.invalid:80" {
			t.Errorf("dialled %s", address)
		}
		return pipe.Dial(ctx, network, address)
	}
	client, err := NewOn(m)
	if err != nil {
		t.Fatal(err)
	}
	if region, err := client.Region(t.Context()); region != "us-west-2" || err != nil {
		t.Errorf("got %q, %v", region, err)
	}
}
