package awsapi

import (
	"context"
	"encoding/xml"
	"fmt"
	"net/http"
	"net/url"

	"github.com/nodeagent/nodeagent/internal/node"
)

func (c *Client) ec2(action string, form url.Values) call {
	form.Set("Action", action)
	form.Set("Version", "2016-11-15")
	return call{
		service: c.service("ec2"), action: action, method: http.MethodPost, body: form.Encode(),
		header: http.Header{"Content-Type": {"application/x-www-form-urlencoded; charset=utf-8"}},
	}
}

// PrivateDNSName asks EC2 for an instance's name, waiting until it knows the instance and has named it.
func (c *Client) PrivateDNSName(ctx context.Context, instanceID string) (string, error) {
	// Naming the instance also keeps the call out of the smaller bucket for unfiltered requests.
	k := c.ec2("DescribeInstances", url.Values{"InstanceId.1": {instanceID}})
	return invoke(ctx, c, k, func(body []byte) (string, error) {
		var answer struct {
			XMLName xml.Name `xml:"DescribeInstancesResponse"`
			Name    string   `xml:"reservationSet>item>instancesSet>item>privateDnsName"`
		}
		if xml.Unmarshal(body, &answer) != nil {
			return "", garbled()
		}
		if answer.Name == "" {
			return "", notYet.Again(fmt.Errorf("EC2 gives %s no PrivateDnsName; check that the VPC has DNS support and DNS hostnames turned on", instanceID))
		}
		return answer.Name, nil
	})
}

// Capacity asks EC2 for an instance type's figures.
func (c *Client) Capacity(ctx context.Context, instanceType string) (node.Capacity, error) {
	k := c.ec2("DescribeInstanceTypes", url.Values{"InstanceType.1": {instanceType}})
	return invoke(ctx, c, k, func(body []byte) (node.Capacity, error) {
		page, err := readTypes(body)
		if err != nil {
			return node.Capacity{}, err
		}
		if len(page.Types) == 0 {
			return node.Capacity{}, fmt.Errorf("EC2 does not list the instance type %s", instanceType)
		}
		return page.Types[0].capacity(), nil
	})
}

// InstanceTypes returns the figures of every type that the region offers.
func (c *Client) InstanceTypes(ctx context.Context) (map[string]node.Capacity, error) {
	types := map[string]node.Capacity{}
	form := url.Values{"MaxResults": {"100"}}
	for {
		page, err := invoke(ctx, c, c.ec2("DescribeInstanceTypes", form), readTypes)
		if err != nil {
			return nil, err
		}
		for _, t := range page.Types {
			types[t.Name] = t.capacity()
		}
		if page.Next == "" {
			return types, nil
		}
		form.Set("NextToken", page.Next)
	}
}

type typesPage struct {
	XMLName xml.Name   `xml:"DescribeInstanceTypesResponse"`
	Types   []typeInfo `xml:"instanceTypeSet>item"`
	Next    string     `xml:"nextToken"`
}

type typeInfo struct {
	Name        string `xml:"instanceType"`
	VCPUs       int    `xml:"vCpuInfo>defaultVCpus"`
	MemoryMiB   int    `xml:"memoryInfo>sizeInMiB"`
	ENIs        int    `xml:"networkInfo>maximumNetworkInterfaces"`
	IPv4PerENI  int    `xml:"networkInfo>ipv4AddressesPerInterface"`
	DefaultCard int    `xml:"networkInfo>defaultNetworkCardIndex"`
	Cards       []struct {
		Index int `xml:"networkCardIndex"`
		ENIs  int `xml:"maximumNetworkInterfaces"`
	} `xml:"networkInfo>networkCards>item"`
	NVMe  string `xml:"instanceStorageInfo>nvmeSupport"`
	Disks []struct {
		Count int `xml:"count"`
		GB    int `xml:"sizeInGB"`
	} `xml:"instanceStorageInfo>disks>item"`
}

func readTypes(body []byte) (typesPage, error) {
	var page typesPage
	if xml.Unmarshal(body, &page) != nil {
		return page, garbled()
	}
	return page, nil
}

func (t typeInfo) capacity() node.Capacity {
	c := node.Capacity{VCPUs: t.VCPUs, MemoryMiB: t.MemoryMiB, ENIs: t.ENIs, IPv4PerENI: t.IPv4PerENI}
	for _, card := range t.Cards {
		if card.Index == t.DefaultCard { // the VPC CNI gives pods addresses on no other
			c.ENIs = card.ENIs
		}
	}
	if t.NVMe == "required" || t.NVMe == "supported" {
		for _, disks := range t.Disks {
			c.NVMeDisks += disks.Count
			c.NVMeDiskGB = disks.GB
		}
	}
	return c
}
