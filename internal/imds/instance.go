package imds

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"strings"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"

	"github.com/nodeagent/nodeagent/internal/node"
)

const (
	documentPath    = "instance-identity/document"
	targetStatePath = "autoscaling/target-lifecycle-state"
)

// UserData returns the instance's user-data as it is served, or nil if there is none.
func (c *Client) UserData(ctx context.Context) ([]byte, error) {
	return c.fetch(ctx, userData(), optional)
}

// TargetState returns the state that Auto Scaling is taking the instance to, or "" if it has named none.
func (c *Client) TargetState(ctx context.Context) (string, error) {
	return c.text(ctx, metadata(targetStatePath), optional)
}

// Region returns the instance's region, in one request.
func (c *Client) Region(ctx context.Context) (string, error) {
	return c.text(ctx, metadata("placement/region"), required)
}

// IPv6Only reports whether the primary interface has no IPv4 address, in one request.
func (c *Client) IPv6Only(ctx context.Context) (bool, error) {
	address, err := c.text(ctx, metadata("local-ipv4"), optional)
	return err == nil && routableIPv4(address) == "", err
}

// routableIPv4 leaves out the link-local address that an IPv6-only instance is given for reaching IMDS.
func routableIPv4(text string) string {
	if address, err := netip.ParseAddr(text); err != nil || !address.Is4() || address.IsLinkLocalUnicast() {
		return ""
	}
	return text
}

// Instance returns the facts that every boot needs, afresh and in one round.
func (c *Client) Instance(ctx context.Context) (node.Instance, error) {
	var (
		in       node.Instance
		document string
	)
	err := c.gather(ctx, []query{
		{&document, dynamic(documentPath), required},
		{&in.LocalHostname, metadata("local-hostname"), optional},
		{&in.TargetState, metadata(targetStatePath), optional},
	})
	if err == nil {
		err = identify(&in, document)
	}
	if err != nil {
		return node.Instance{}, err
	}
	return in, nil
}

// Details returns the facts that few inputs need. They take two rounds, as the interface's paths hold its MAC.
func (c *Client) Details(ctx context.Context) (node.Details, error) {
	var (
		d                 node.Details
		mac, ipv6s, cidrs string
	)
	err := c.gather(ctx, []query{
		{&mac, metadata("mac"), required},
		{&d.ZoneID, metadata("placement/availability-zone-id"), optional},
		{&d.LifeCycle, metadata("instance-life-cycle"), optional},
	})
	if primary := "network/interfaces/macs/" + mac; err == nil {
		err = c.gather(ctx, []query{
			{&ipv6s, metadata(primary + "/ipv6s"), optional},
			{&cidrs, metadata(primary + "/vpc-ipv4-cidr-blocks"), optional},
		})
	}
	d.IPv6, d.VPCBlocks = lo.FirstOrEmpty(strings.Fields(ipv6s)), strings.Fields(cidrs)
	return d, err
}

func identify(in *node.Instance, document string) error {
	var doc struct{ InstanceID, InstanceType, Region, AvailabilityZone, PrivateIP string }
	err := json.Unmarshal([]byte(document), &doc)
	if err == nil && lo.Contains([]string{doc.InstanceID, doc.InstanceType, doc.Region, doc.AvailabilityZone}, "") {
		err = errors.New("it lacks the instance's ID, type, region or zone")
	}
	if err != nil {
		return fmt.Errorf("read dynamic/%s from IMDS: %w", documentPath, err)
	}
	in.ID, in.Type, in.Region, in.Zone = doc.InstanceID, doc.InstanceType, doc.Region, doc.AvailabilityZone
	in.IPv4 = routableIPv4(doc.PrivateIP)
	return nil
}

// Tags returns those of the named tags that the instance has. It fails if IMDS is not allowed to show tags.
func (c *Client) Tags(ctx context.Context, keys []string) (map[string]string, error) {
	if len(keys) == 0 {
		return map[string]string{}, nil
	}
	listing, err := c.text(ctx, metadata("tags/instance"), required)
	if errors.Is(err, errAbsent) {
		return nil, fmt.Errorf("%w; tag the instance, and set InstanceMetadataTags to enabled in its metadata options", err)
	}
	if err != nil {
		return nil, err
	}
	// Only listed keys become paths, so no key can name anything but a tag.
	present := lo.Intersect(lo.Uniq(keys), strings.Split(listing, "\n"))
	values := make([]string, len(present))
	err = c.gather(ctx, lo.Map(present, func(key string, i int) query {
		return query{&values[i], metadata("tags/instance/" + key), required}
	}))
	if err != nil {
		return nil, err
	}
	return lo.SliceToMap(lo.Zip2(present, values), lo.Tuple2[string, string].Unpack), nil
}

type query struct {
	into     *string
	resource resource
	check    verdict
}

// gather runs queries side by side.
func (c *Client) gather(ctx context.Context, queries []query) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(4)
	for _, q := range queries {
		group.Go(func() (err error) {
			*q.into, err = c.text(ctx, q.resource, q.check)
			return err
		})
	}
	return group.Wait()
}

func (c *Client) text(ctx context.Context, r resource, check verdict) (string, error) {
	body, err := c.fetch(ctx, r, check)
	return strings.TrimSpace(string(body)), err
}
