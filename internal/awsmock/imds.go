package awsmock

import (
	"crypto/rand"
	"encoding/json"
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"
)

const (
	ttlHeader   = "X-Aws-Ec2-Metadata-Token-Ttl-Seconds"
	tokenHeader = "X-Aws-Ec2-Metadata-Token"
	maxTTL      = 21600
	account     = "123456789012"
	imageID     = "ami-0123456789abcdef0"
)

// ExpireTokens makes IMDS refuse every token that it has given out.
func (s *Server) ExpireTokens() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.tokens)
}

// serveIMDS answers alike under /latest and every dated version.
func (s *Server) serveIMDS(x *exchange) {
	status, body := http.StatusOK, ""
	switch {
	case x.r.Method == http.MethodPut && x.name == "api/token":
		status, body = s.issueToken(x)
	case x.r.Method != http.MethodGet:
		status = http.StatusMethodNotAllowed
	case !s.knowsToken(x.r.Header.Get(tokenHeader)):
		status = http.StatusUnauthorized
	case x.name == "user-data" && x.UserData != nil:
		body = string(x.UserData)
	default:
		if body = read(x.leaves(), x.name); body == "" {
			status = http.StatusNotFound
		}
	}
	x.reply(status, "text/plain", body)
}

func (s *Server) issueToken(x *exchange) (status int, token string) {
	ttl, err := strconv.Atoi(x.r.Header.Get(ttlHeader))
	if err != nil || ttl < 1 || ttl > maxTTL {
		return http.StatusBadRequest, ""
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	token = rand.Text()
	s.tokens[token] = time.Now().Add(time.Duration(ttl) * time.Second)
	x.w.Header().Set(ttlHeader, strconv.Itoa(ttl))
	return http.StatusOK, token
}

func (s *Server) knowsToken(token string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Now().Before(s.tokens[token])
}

// read returns a leaf, or a directory's listing with a slash after each subdirectory.
func read(leaves map[string]string, path string) string {
	if leaf, ok := leaves[path]; ok {
		return leaf
	}
	entries := map[string]bool{}
	for name, value := range leaves {
		if rest, below := strings.CutPrefix(name, path+"/"); below && value != "" {
			entries[strings.SplitAfter(rest, "/")[0]] = true
		}
	}
	return strings.Join(slices.Sorted(maps.Keys(entries)), "\n")
}

func (x *exchange) leaves() map[string]string {
	in := x.Instance
	nic := "meta-data/network/interfaces/macs/" + x.MAC + "/"
	leaves := map[string]string{
		"dynamic/instance-identity/document": encode(object{
			"accountId": account, "architecture": "x86_64", "availabilityZone": in.Zone, "region": in.Region,
			"imageId": imageID, "instanceId": in.ID, "instanceType": in.Type, "privateIp": lo.EmptyableToPtr(in.IPv4),
			"pendingTime": "2025-01-01T00:00:00Z", "version": "2017-09-30",
		}),
		"meta-data/ami-id": imageID,
		"meta-data/autoscaling/target-lifecycle-state": in.TargetState,
		"meta-data/hostname":                           in.LocalHostname,
		"meta-data/instance-id":                        in.ID,
		"meta-data/instance-life-cycle":                in.LifeCycle,
		"meta-data/instance-type":                      in.Type,
		"meta-data/ipv6":                               in.IPv6,
		"meta-data/local-hostname":                     in.LocalHostname,
		"meta-data/local-ipv4":                         in.IPv4,
		"meta-data/mac":                                x.MAC,
		"meta-data/placement/availability-zone":        in.Zone,
		"meta-data/placement/availability-zone-id":     in.ZoneID,
		"meta-data/placement/region":                   in.Region,
		"meta-data/services/domain":                    "amazonaws.com",
		"meta-data/services/partition":                 "aws",
		nic + "device-number":                          "0",
		nic + "network-card":                           "0",
		nic + "mac":                                    x.MAC,
		nic + "ipv6s":                                  in.IPv6,
		nic + "local-ipv4s":                            in.IPv4,
		nic + "vpc-ipv4-cidr-blocks":                   strings.Join(in.VPCBlocks, "\n"),
	}
	if subnet, err := netip.ParsePrefix(in.IPv4 + "/24"); err == nil {
		leaves[nic+"subnet-ipv4-cidr-block"] = subnet.Masked().String()
	}
	for key, value := range in.Tags {
		leaves["meta-data/tags/instance/"+key] = value
	}
	if x.Role != "" {
		leaves["meta-data/iam/security-credentials/"+x.Role] = encode(object{
			"Code": "Success", "Type": "AWS-HMAC",
			"AccessKeyId": x.Keys.ID, "SecretAccessKey": x.Keys.Secret, "Token": x.Keys.SessionToken,
			"LastUpdated": x.now().UTC().Format(time.RFC3339), "Expiration": x.now().Add(6 * time.Hour).UTC().Format(time.RFC3339),
		})
	}
	return leaves
}

type object = map[string]any

func encode(value object) string { return string(lo.Must(json.Marshal(value))) }
