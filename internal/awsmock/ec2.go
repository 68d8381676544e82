package awsmock

import (
	"fmt"
	"html"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/nodeagent/nodeagent/internal/node"
)

const pageSize = 100

func (x *exchange) replyEC2(content string) {
	x.reply(http.StatusOK, "text/xml", fmt.Sprintf(
		`<?xml version="1.0" encoding="UTF-8"?>`+"\n"+`<%[1]sResponse xmlns="http://ec2.amazonaws.com/doc/2016-11-15/">%[2]s</%[1]sResponse>`,
		strings.TrimPrefix(x.name, "ec2:"), content))
}

func (x *exchange) describeInstances() {
	if id := x.r.FormValue("InstanceId.1"); id != x.Instance.ID {
		x.refuse(http.StatusBadRequest, "InvalidInstanceID.NotFound", "The instance ID '"+id+"' does not exist")
		return
	}
	x.replyEC2(fmt.Sprintf(`<reservationSet><item><instancesSet><item>
<instanceId>%s</instanceId><instanceState><code>16</code><name>running</name></instanceState>
<privateDnsName>%s</privateDnsName>
<networkInterfaceSet><item><privateDnsName>interface.invalid</privateDnsName></item></networkInterfaceSet>
</item></instancesSet></item></reservationSet>`, x.Instance.ID, html.EscapeString(x.PrivateDNSName)))
}

func (x *exchange) describeInstanceTypes() {
	names := slices.Sorted(maps.Keys(x.InstanceTypes))
	if name := x.r.FormValue("InstanceType.1"); name != "" {
		if !slices.Contains(names, name) {
			x.refuse(http.StatusBadRequest, "InvalidInstanceType", "The following supplied instance types do not exist: ["+name+"]")
			return
		}
		names = []string{name}
	}
	start, _ := slices.BinarySearch(names, x.r.FormValue("NextToken"))
	end := min(start+pageSize, len(names))
	var page strings.Builder
	page.WriteString("<instanceTypeSet>")
	for _, name := range names[start:end] {
		page.WriteString(instanceTypeXML(name, x.InstanceTypes[name]))
	}
	page.WriteString("</instanceTypeSet>")
	if end < len(names) {
		page.WriteString("<nextToken>" + names[end] + "</nextToken>")
	}
	x.replyEC2(page.String())
}

// instanceTypeXML gives every type a second network card, so that a reader of the total gets it wrong.
func instanceTypeXML(name string, c node.Capacity) string {
	storage := ""
	if c.NVMeDisks > 0 {
		storage = fmt.Sprintf(`<instanceStorageInfo><nvmeSupport>required</nvmeSupport>
<disks><item><count>%d</count><sizeInGB>%d</sizeInGB><type>ssd</type></item></disks></instanceStorageInfo>`, c.NVMeDisks, c.NVMeDiskGB)
	}
	card := func(index, enis int) string {
		return "<item><networkCardIndex>" + strconv.Itoa(index) + "</networkCardIndex><maximumNetworkInterfaces>" + strconv.Itoa(enis) + "</maximumNetworkInterfaces></item>"
	}
	return fmt.Sprintf(`<item><instanceType>%s</instanceType>
<vCpuInfo><defaultVCpus>%d</defaultVCpus></vCpuInfo><memoryInfo><sizeInMiB>%d</sizeInMiB></memoryInfo>%s
<networkInfo><maximumNetworkInterfaces>%d</maximumNetworkInterfaces><ipv4AddressesPerInterface>%d</ipv4AddressesPerInterface>
<defaultNetworkCardIndex>0</defaultNetworkCardIndex><networkCards>%s</networkCards></networkInfo></item>`,
		name, c.VCPUs, c.MemoryMiB, storage, c.ENIs+1, c.IPv4PerENI, card(0, c.ENIs)+card(1, 1))
}
