package awsapi

import (
	"testing"

	"github.com/nodeagent/nodeagent/internal/awsmock"
)

func TestHosts(t *testing.T) {
	for want, s := range map[string]service{
		"ec2.xx-new-1.amazonaws.com":                  {"ec2", "xx-new-1", false, false},
		"ec2-fips.us-east-1.amazonaws.com":            {"ec2", "us-east-1", true, false},
		"ec2.us-gov-west-1.amazonaws.com":             {"ec2", "us-gov-west-1", true, false},
		"ec2-fips.us-gov-west-1.api.aws":              {"ec2", "us-gov-west-1", true, true},
		"fips.eks.us-east-1.amazonaws.com":            {"eks", "us-east-1", true, false},
		"eks-fips.us-iso-east-1.c2s.ic.gov":           {"eks", "us-iso-east-1", true, false},
		"eks.cn-north-1.api.amazonwebservices.com.cn": {"eks", "cn-north-1", false, true},
		"sts.cn-north-1.amazonaws.com.cn":             {"sts", "cn-north-1", false, false},
		"sts.us-isob-east-1.sc2s.sgov.gov":            {"sts", "us-isob-east-1", false, false},
		"sts.eu-isoe-west-1.cloud.adc-e.uk":           {"sts", "eu-isoe-west-1", false, false},
		"sts.us-isof-south-1.csp.hci.ic.gov":          {"sts", "us-isof-south-1", false, false},
		"api.ecr.eusc-de-east-1.amazonaws.eu":         {"ecr", "eusc-de-east-1", false, false},
		"api.ecr-fips.us-gov-west-1.amazonaws.com":    {"ecr", "us-gov-west-1", true, false},
	} {
		if got := s.host(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestEndpointVariables(t *testing.T) {
	for _, test := range []struct {
		env      variables
		ipv6Only bool
		want     string
	}{
		{nil, false, "ec2.us-west-2.amazonaws.com"},
		{nil, true, "ec2.us-west-2.api.aws"},
		{variables{"AWS_USE_DUALSTACK_ENDPOINT": "false"}, true, "ec2.us-west-2.amazonaws.com"},
		{variables{"AWS_USE_DUALSTACK_ENDPOINT": "TRUE", "AWS_USE_FIPS_ENDPOINT": "true"}, false, "ec2-fips.us-west-2.api.aws"},
		{variables{"AWS_ENDPOINT_URL": "http://all.invalid:8/", "AWS_ENDPOINT_URL_EKS": "http://eks.invalid"}, true, "all.invalid:8"},
		{variables{"AWS_ENDPOINT_URL": "http://all.invalid", "AWS_ENDPOINT_URL_EC2": "https://own.invalid/base"}, false, "own.invalid"},
		{variables{"AWS_ENDPOINT_URL": "http://all.invalid", "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS": "true"}, false, "ec2.us-west-2.amazonaws.com"},
	} {
		simulate(t, unchanged, func(t *testing.T, w *world) {
			if test.ipv6Only {
				w.Update(func(s *awsmock.Settings) { s.Instance.IPv4 = "" })
			}
			w.client.getenv = test.env.get
			if w.wantName(t); w.lastHost() != test.want {
				t.Errorf("%v: called %s, want %s", test.env, w.lastHost(), test.want)
			}
		})
	}
	simulate(t, unchanged, func(t *testing.T, w *world) {
		w.env["AWS_ENDPOINT_URL_EC2"] = "ec2.invalid"
		wantError(t, errorOf(w.client.PrivateDNSName(t.Context(), instanceID)), "AWS_ENDPOINT_URL_EC2 is not a URL")
	})
}

func TestEachRegistryIsAskedAtItsOwnAPI(t *testing.T) {
	for host, want := range map[string]string{
		"123456789012.dkr.ecr.eu-west-1.amazonaws.com":                "api.ecr.eu-west-1.amazonaws.com",
		"123456789012.dkr.ecr.eu-west-1.amazonaws.com:443":            "api.ecr.eu-west-1.amazonaws.com",
		"123456789012.dkr.ecr-fips.us-east-1.amazonaws.com":           "api.ecr-fips.us-east-1.amazonaws.com",
		"123456789012.dkr-ecr.us-east-1.on.aws":                       "ecr.us-east-1.api.aws",
		"123456789012.dkr-ecr-fips.us-gov-west-1.on.aws":              "ecr-fips.us-gov-west-1.api.aws",
		"123456789012.dkr.ecr.cn-north-1.amazonaws.com.cn":            "api.ecr.cn-north-1.amazonaws.com.cn",
		"123456789012.dkr-ecr.cn-north-1.on.amazonwebservices.com.cn": "ecr.cn-north-1.api.amazonwebservices.com.cn",
		"123456789012.dkr.ecr.us-iso-east-1.c2s.ic.gov":               "api.ecr.us-iso-east-1.c2s.ic.gov",
		"123456789012.dkr.ecr.eusc-de-east-1.amazonaws.eu":            "api.ecr.eusc-de-east-1.amazonaws.eu",
		"public.ecr.aws":     "api.ecr-public.us-east-1.amazonaws.com",
		"ecr-public.aws.com": "ecr-public.us-east-1.api.aws",
	} {
		simulate(t, unchanged, func(t *testing.T, w *world) {
			registry, err := ParseRegistry(host + "/team/app:1")
			if err != nil || registry.Host != host {
				t.Fatalf("got %+v, %v", registry, err)
			}
			login, err := w.client.RegistryLogin(t.Context(), registry)
			if err != nil || login.Password != "mock-ecr-password" || login.ValidFor.Hours() != 12 || w.lastHost() != want {
				t.Errorf("%s: got %+v, %v from %s", host, login, err, w.lastHost())
			}
		})
	}
}

func TestOtherRegistriesGetNoPassword(t *testing.T) {
	for _, image := range []string{
		"", "nginx", "123456789012.dkr.ecr.us-east-1.amazonaws.com.example/app", "123456789012.dkr.ecr.us-east-1.example.com/app",
		"example.com/123456789012.dkr.ecr.us-east-1.amazonaws.com", "public.ecr.aws.example/app",
	} {
		wantError(t, errorOf(ParseRegistry(image)), "is not an ECR registry")
	}
}
