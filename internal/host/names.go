package host

import (
	"net/netip"
	"strings"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
)

func (r *Result) planResolver(spec node.Host, image node.Image, f *finding.List) {
	servers, domains := spec.Nameservers.Value, spec.Domains.Value
	for _, server := range servers {
		// systemd-resolved also takes a port, an interface and a TLS name.
		address, _, _ := strings.Cut(server, "#")
		_, portErr := netip.ParseAddrPort(address)
		if _, err := netip.ParseAddr(address); err != nil && portErr != nil || !isWord(server, ".:[]%#-") {
			f.Errorf(spec.Nameservers.At, "name server %q is not an IP address", server)
			return
		}
	}
	for _, domain := range domains {
		if !isWord(domain, "._-~") {
			f.Errorf(spec.Domains.At, "search domain %q is not a domain name", domain)
			return
		}
	}

	var lines []string
	add := func(key string, values ...string) {
		if len(values) > 0 {
			lines = append(lines, key+strings.Join(values, " "))
		}
	}
	if image.Resolved {
		add("[Resolve]\nDNS=", servers...)
		add("[Resolve]\nDomains=", domains...)
		r.addSettings(node.File{Path: "/etc/systemd/resolved.conf.d/40-nodeagent.conf", Service: "systemd-resolved.service"}, lines)
		return
	}
	for _, server := range servers {
		add("nameserver ", server)
	}
	add("search ", domains...)
	// The first servers and the last search line count, so domains alone can follow what is there.
	file := node.File{Path: "/etc/resolv.conf"}
	if len(servers) == 0 {
		file.Policy = node.Block
	}
	r.addSettings(file, lines)
}

func (r *Result) planNames(spec node.Host, apiServer string, apiAddresses []string, f *finding.List) {
	var lines []string
	for _, address := range sortedKeys(spec.Hosts) {
		names := spec.Hosts[address]
		if _, err := netip.ParseAddr(address); err != nil || !isWord(address, ".:") {
			f.Errorf(names.At, "hosts: %q is not an IP address", address)
		} else if !isWord(strings.Join(names.Value, "."), "._-") {
			f.Errorf(names.At, "hosts: %q are not host names", names.Value)
		} else {
			lines = append(lines, address+" "+strings.Join(names.Value, " "))
		}
	}
	// An Outpost that is cut off from its region has no DNS, and must still find its control plane.
	for _, address := range apiAddresses {
		if apiServer != "" && address != apiServer {
			lines = append(lines, address+" "+apiServer)
		}
	}
	r.addSettings(node.File{Path: "/etc/hosts", Policy: node.Block}, lines)

	if name := spec.Hostname; name.Set && (!isWord(name.Value, ".-") || len(name.Value) > 64) {
		f.Errorf(name.At, "host name %q must be at most 64 letters, digits, dots and hyphens", name.Value)
	} else {
		r.Hostname = name.Value
	}
}
