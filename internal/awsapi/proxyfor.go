package awsapi

import "net/url"

// Proxy returns the proxy that an environment gives for a URL, or nil, by the rule that the calls follow.
func Proxy(target *url.URL, getenv func(string) string) (*url.URL, error) {
	return (&Client{getenv: getenv}).proxy(target)
}
