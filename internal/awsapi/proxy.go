package awsapi

import (
	"fmt"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpproxy"
)

// Proxy returns the proxy that an environment gives for a URL, or nil.
// No error quotes a variable, as it may hold a password.
func Proxy(target *url.URL, getenv func(string) string) (*url.URL, error) {
	name, value := firstSet(getenv, strings.ToUpper(target.Scheme)+"_PROXY", target.Scheme+"_proxy")
	if value == "" {
		return nil, nil
	}
	if !strings.Contains(value, "://") {
		value = "http://" + value
	}
	// httpproxy would go direct instead, or take a piece of an unescaped password for the host.
	if u, err := url.Parse(value); err != nil || u.Host == "" || (strings.Contains(value, "@") && !endsInHost(value, u)) {
		return nil, fmt.Errorf("%s is not a URL such as http://user:password@host:3128; percent-encode any punctuation in the password", name)
	}
	_, bypass := firstSet(getenv, "NO_PROXY", "no_proxy")
	return (&httpproxy.Config{HTTPProxy: value, HTTPSProxy: value, NoProxy: bypass}).ProxyFunc()(target)
}

// endsInHost reports whether the host that was parsed is what follows the last @.
func endsInHost(text string, u *url.URL) bool {
	return strings.HasSuffix(strings.TrimSuffix(text, "/"), "@"+u.Host)
}
