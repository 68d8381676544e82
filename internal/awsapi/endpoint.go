package awsapi

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"strings"

	"github.com/samber/lo"
)

// partition is a group of regions that share their domains.
type partition struct {
	regionPrefix            string
	domain, dualStackDomain string
}

const govCloud = "us-gov-"

var partitions = [...]partition{
	{"cn-", "amazonaws.com.cn", "api.amazonwebservices.com.cn"},
	{"eusc-", "amazonaws.eu", "api.amazonwebservices.eu"},
	{"us-iso-", "c2s.ic.gov", "api.aws.ic.gov"},
	{"us-isob-", "sc2s.sgov.gov", "api.aws.scloud"},
	{"eu-isoe-", "cloud.adc-e.uk", "api.cloud-aws.adc-e.uk"},
	{"us-isof-", "csp.hci.ic.gov", "api.aws.hci.ic.gov"},
	{govCloud, "amazonaws.com", "api.aws"},
	{"", "amazonaws.com", "api.aws"},
}

func partitionOf(region string) partition {
	found, _ := lo.Find(partitions[:], func(p partition) bool { return strings.HasPrefix(region, p.regionPrefix) })
	return found
}

// service is one of AWS's APIs in one region. Its name is used in host names, signatures and IAM permissions alike.
type service struct {
	name, region    string
	fips, dualStack bool
}

func (s service) host() string {
	p := partitionOf(s.region)
	label := s.name + lo.Ternary(s.fips, "-fips", "")
	switch {
	case s.dualStack:
		return label + "." + s.region + "." + p.dualStackDomain
	case strings.HasPrefix(s.name, "ecr"):
		label = "api." + label
	case s.fips && p.regionPrefix == govCloud: // its ordinary endpoints are FIPS endpoints
		label = s.name
	case s.fips && p.regionPrefix == "" && s.name == "eks":
		label = "fips.eks"
	}
	return label + "." + s.region + "." + p.domain
}

func (s service) url() (*url.URL, error) {
	if !isLabel(s.region) {
		return nil, fmt.Errorf("%q is not a region such as us-west-2", s.region)
	}
	return &url.URL{Scheme: "https", Host: s.host(), Path: "/"}, nil
}

func isLabel(text string) bool {
	return text != "" && strings.Trim(text, "abcdefghijklmnopqrstuvwxyz0123456789-") == ""
}

// service returns an API in the client's region, in the variant that the environment asks for.
func (c *Client) service(name string) service {
	return service{name: name, region: c.region, fips: c.enabled("AWS_USE_FIPS_ENDPOINT")}
}

func (c *Client) enabled(variable string) bool { return strings.EqualFold(c.getenv(variable), "true") }

// endpoint says where to call a service.
func (c *Client) endpoint(ctx context.Context, s service) (*url.URL, error) {
	if u, err := c.override(s.variable(), "AWS_ENDPOINT_URL"); u != nil || err != nil {
		return u, err
	}
	const variable = "AWS_USE_DUALSTACK_ENDPOINT"
	switch {
	case c.getenv(variable) != "":
		s.dualStack = c.enabled(variable)
	case !s.dualStack && c.metadata != nil: // the ordinary endpoints have no IPv6 address
		var err error
		if s.dualStack, err = c.metadata.IPv6Only(ctx); err != nil {
			return nil, err
		}
	}
	return s.url()
}

func (s service) variable() string {
	return "AWS_ENDPOINT_URL_" + strings.ToUpper(strings.ReplaceAll(s.name, "-", "_"))
}

// override returns the URL in the first of the variables that is set, or nil.
func (c *Client) override(variables ...string) (*url.URL, error) {
	name, value := firstSet(c.getenv, variables...)
	if value == "" || c.enabled("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS") {
		return nil, nil
	}
	u, err := url.Parse(value)
	if err != nil || u.Host == "" || strings.Contains(value, "@") || (u.Scheme != "http" && u.Scheme != "https") {
		return nil, fmt.Errorf("%s is not a URL such as https://host:port", name)
	}
	u.Path = cmp.Or(u.Path, "/")
	return u, nil
}

func firstSet(getenv func(string) string, variables ...string) (name, value string) {
	for _, name := range variables {
		if value := strings.TrimSpace(getenv(name)); value != "" {
			return name, value
		}
	}
	return "", ""
}
