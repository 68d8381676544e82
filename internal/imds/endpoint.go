package imds

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
)

const (
	endpointVariable = "AWS_EC2_METADATA_SERVICE_ENDPOINT"
	ipv4Endpoint     = "http://169.254.169.254"
	ipv6Endpoint     = "http://[fd00:ec2::254]"
)

// ErrNotEC2 is New's refusal to dial the default addresses, where another cloud's service may be listening.
var ErrNotEC2 = errors.New("this machine's firmware does not say that it is an EC2 instance")

// endpoints lists where to look for IMDS, in order.
func (m Machine) endpoints() ([]string, error) {
	if endpoint := strings.TrimSpace(m.Getenv(endpointVariable)); endpoint != "" {
		u, err := url.Parse(endpoint)
		if err != nil || u.Host == "" || u.User != nil || (u.Scheme != "http" && u.Scheme != "https") {
			return nil, fmt.Errorf("%s is not a URL such as http://127.0.0.1:1338", endpointVariable)
		}
		return []string{endpoint}, nil
	}
	if !m.onEC2() {
		return nil, fmt.Errorf("%w; to use a metadata service anyway, set %s to its URL", ErrNotEC2, endpointVariable)
	}
	if strings.EqualFold(m.Getenv(endpointVariable+"_MODE"), "IPv6") {
		return []string{ipv6Endpoint, ipv4Endpoint}, nil
	}
	return []string{ipv4Endpoint, ipv6Endpoint}, nil
}

// onEC2 reads only files that need no root.
func (m Machine) onEC2() bool {
	read := func(path string) string {
		text, _ := m.ReadFile(path) // a missing file says nothing
		return strings.ToLower(strings.TrimSpace(string(text)))
	}
	return read("/sys/class/dmi/id/sys_vendor") == "amazon ec2" || strings.HasPrefix(read("/sys/hypervisor/uuid"), "ec2")
}
