package cluster

import (
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"net/netip"
	"net/url"
	"strings"
	"unicode"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
)

// Each check returns the value in its clean form, and passes over one that is absent or unknown.

func checkName(name node.Text, f *finding.List) string {
	text := strings.TrimSpace(name.Value)
	// Dots are not EKS's, but kOps names clusters by domain.
	stray := func(r rune) bool {
		return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_.", r)
	}
	switch {
	case node.IsUnknown(text):
	case strings.HasPrefix(text, "arn:"):
		f.Errorf(name.At, "cluster name %q is an ARN; give the name alone", text)
	case strings.ContainsFunc(text, stray) || strings.HasPrefix(text, "-"):
		f.Errorf(name.At, "cluster name %q may hold only letters, digits, hyphens and underscores%s", text, unfilled(text))
	}
	return text
}

func checkEndpoint(endpoint node.Text, f *finding.List) string {
	text := strings.TrimSpace(endpoint.Value)
	if text == "" || node.IsUnknown(text) {
		return text
	}
	// kubelet, too, takes a bare host to mean https.
	if !strings.Contains(text, "://") {
		text = "https://" + text
	}
	if parsed, err := url.Parse(text); err != nil || parsed.Scheme != "https" || parsed.Hostname() == "" || unfilled(text) != "" {
		f.Errorf(endpoint.At, "cluster endpoint %q is not an https URL%s", endpoint.Value, unfilled(text))
	}
	return text
}

func checkCA(ca node.Text, f *finding.List) string {
	text := strings.TrimSpace(ca.Value)
	if text == "" || node.IsUnknown(text) {
		return text
	}
	data, problem := []byte(text+"\n"), ""
	if !strings.Contains(text, "-----BEGIN") {
		var err error
		if data, err = base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.Join(strings.Fields(text), ""), "=")); err != nil {
			problem = "it is not base64" + unfilled(text)
		}
	}
	if problem == "" {
		problem = certificateProblem(data)
	}
	if problem != "" {
		f.Errorf(ca.At, "the cluster's certificate authority (CA) is not a certificate: %s; copy certificateAuthority.data from `aws eks describe-cluster`", problem)
		return ""
	}
	return string(data)
}

func certificateProblem(data []byte) string {
	if strings.HasPrefix(string(data), "LS0tLS1CRUdJTi") {
		return "it is base64-encoded twice"
	}
	problem := "it decodes to no PEM certificate, or is cut short"
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "CERTIFICATE" {
			return "it holds a " + strings.ToLower(block.Type)
		}
		if _, err := x509.ParseCertificate(block.Bytes); err != nil {
			return err.Error()
		}
		problem = ""
	}
	return problem
}

func checkCIDR(cidr node.Text, f *finding.List) netip.Prefix {
	if !cidr.Set || node.IsUnknown(cidr.Value) {
		return netip.Prefix{}
	}
	services, err := netip.ParsePrefix(strings.TrimSpace(cidr.Value))
	if err != nil {
		f.Errorf(cidr.At, "service CIDR %q is not a range such as 10.100.0.0/16%s", cidr.Value, unfilled(cidr.Value))
	} else if !services.Contains(tenth(services)) {
		f.Errorf(cidr.At, "service CIDR %s is too small to hold cluster DNS at its tenth address", services)
	}
	return services
}

func unfilled(text string) string {
	if strings.ContainsAny(text, "${<%") {
		return " (a template's placeholder that was not filled in?)"
	}
	return ""
}
