package doctor

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/samber/lo"
)

const (
	// AWS refuses signatures from a clock that is further out than brokenClock.
	brokenClock   = 5 * time.Minute
	driftingClock = 30 * time.Second
)

// A greeting is what the endpoint shows to anyone: enough to judge the clock and the CA each by itself.
type greeting struct {
	chain []*x509.Certificate
	date  time.Time // zero if it gave none
	ahead time.Duration
}

func stamp(t time.Time) string { return t.UTC().Format("2006-01-02 15:04 UTC") }

func (e *exam) dns(ctx context.Context) Result {
	host, what := e.api.url.Hostname(), ""
	cure := "compare the endpoint with `aws eks describe-cluster`; a private one needs the VPC's enableDnsSupport and enableDnsHostnames, and the VPC's resolver in /etc/resolv.conf"
	if e.api.proxy != nil {
		host, what, cure = e.api.proxy.Hostname(), "kubelet's proxy ", "mend kubelet's HTTPS_PROXY, or the resolver in /etc/resolv.conf"
	}
	if _, err := netip.ParseAddr(host); err == nil {
		return result(OK, "%s%s needs no look-up", what, host)
	}
	ctx, cancel := e.briefly(ctx)
	defer cancel()
	addresses, err := e.LookupHost(ctx, host)
	if err != nil {
		return result(Failed, "%s%s does not resolve: %v", what, host, err).cure("%s", cure)
	}
	return result(OK, "%s%s is %s", what, host, strings.Join(addresses, ", "))
}

func (e *exam) transport(config *tls.Config) *http.Transport {
	config.ServerName = e.api.cluster.Get("tls-server-name").AsText()
	return &http.Transport{Proxy: http.ProxyURL(e.api.proxy), DialContext: e.Dial, TLSClientConfig: config, DisableKeepAlives: true}
}

func (e *exam) route(ctx context.Context) Result {
	way := ""
	cure := fmt.Sprintf("allow port %s from this node in the cluster's security group, this node's own and the network ACLs; "+
		"a public endpoint also needs a NAT or internet gateway, and this node's public address in publicAccessCidrs", cmp.Or(e.api.url.Port(), "443"))
	if e.api.proxy != nil {
		way, cure = " through the proxy "+e.api.proxy.Host, "check that the proxy is up and allows this host, or add "+e.api.url.Hostname()+" to kubelet's NO_PROXY"
	}
	if err := e.greet(ctx); errors.Is(err, context.DeadlineExceeded) {
		return result(Failed, "no answer from %s%s in %s", e.api.url.Host, way, e.Patience).cure("%s", cure)
	} else if err != nil {
		return result(Failed, "cannot reach %s%s: %v", e.api.url.Host, way, err).cure("%s", cure)
	}
	return result(OK, "the API server answers%s", way)
}

func (e *exam) greet(ctx context.Context) error {
	ctx, cancel := e.briefly(ctx)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, e.api.url.JoinPath("version").String(), nil)
	if err != nil {
		return err
	}
	// This request carries no credential, and the ca check verifies the chain before any does.
	response, err := e.transport(&tls.Config{InsecureSkipVerify: true}).RoundTrip(request)
	if err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	e.greeting.chain = response.TLS.PeerCertificates
	e.greeting.date, _ = http.ParseTime(response.Header.Get("Date"))
	e.greeting.ahead = time.Since(e.greeting.date)
	return response.Body.Close()
}

func (e *exam) clock(context.Context) Result {
	const cure = "run chrony or systemd-timesyncd against the Amazon Time Sync Service; see `timedatectl`"
	off := e.greeting.ahead.Abs().Truncate(time.Second)
	how := fmt.Sprintf("%s %s the API server's", off, lo.Ternary(e.greeting.ahead > 0, "ahead of", "behind"))
	switch {
	case e.greeting.date.IsZero():
		return result(OK, "not compared, as the API server gave no date")
	case off > brokenClock:
		return result(Failed, "%s, so tokens signed here may be refused", how).cure(cure)
	case off > driftingClock:
		return result(Warning, "%s", how).cure(cure)
	}
	return result(OK, "agrees with the API server's")
}

// authorities returns nil, which is the system's, if the kubeconfig names none.
func (e *exam) authorities() (*x509.CertPool, error) {
	text, err := e.pem(e.api.cluster, "certificate-authority")
	if text == nil || err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(text) {
		return nil, errors.New("it holds no certificate")
	}
	return pool, nil
}

func (e *exam) ca(context.Context) Result {
	source := cmp.Or(e.api.cluster.Get("certificate-authority").AsText(), "the CA in "+e.api.path)
	cure := fmt.Sprintf("give the input this cluster's own endpoint and CA, or neither, then `systemctl restart nodeagent`:\n"+
		"aws eks describe-cluster --name %s --query 'cluster.[endpoint,certificateAuthority.data]'", e.api.argument("cluster-name", "CLUSTER"))
	roots, err := e.authorities()
	if err != nil {
		return result(Failed, "%s: %v", source, err).cure("%s", cure)
	}
	leaf := e.greeting.chain[0]
	options := x509.VerifyOptions{
		Roots: roots, Intermediates: x509.NewCertPool(), CurrentTime: e.greeting.date,
		DNSName: cmp.Or(e.api.cluster.Get("tls-server-name").AsText(), e.api.url.Hostname()),
	}
	for _, certificate := range e.greeting.chain[1:] {
		options.Intermediates.AddCert(certificate)
	}
	_, err = leaf.Verify(options)
	if _, unknown := errors.AsType[x509.UnknownAuthorityError](err); unknown {
		if e.api.proxy != nil {
			cure += "\nif the proxy opens TLS, add " + e.api.url.Hostname() + " to kubelet's NO_PROXY"
		}
		return result(Failed, "%s did not sign the API server's certificate, whose issuer is %q", source, leaf.Issuer).cure("%s", cure)
	} else if err != nil {
		return result(Failed, "%v", err).cure("%s", cure)
	}
	return result(OK, "%s signed the API server's certificate", source)
}
