package bottlerocket

import (
	"cmp"
	"encoding/base64"
	"net/netip"
	"strings"
	"unicode/utf8"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/dialect/leftover"
	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

// Write returns the node as settings for stock Bottlerocket, with an error for all that they cannot say.
// Labels and taints must be out of the kubelet flags, and the flags that have a config field in the config.
// Sources is the TOML that the node was read from, whose settings for Bottlerocket alone are carried over.
func Write(spec node.Spec, f *finding.List, sources ...string) string {
	w := writer{left: leftover.Of(spec, "Bottlerocket's settings", "another dialect", f), findings: f}
	w.proxy(alwaysDirect(spec))
	w.files()
	w.kubelet()
	w.cluster()
	w.registration()
	w.containerd()
	w.host()
	w.storage()
	w.out.Autoscaling.ShouldWait = leftover.Move(&w.left.WarmPool)
	w.left.RefuseNamed()
	w.refuseLeaves(tree.Encode(w.left.Spec, finding.Pos{}), "")

	document := tree.NewMap(finding.Pos{})
	document.Set(tree.Encode(w.out, finding.Pos{}), root)
	eachLeaf(document, "", w.checkText)
	for _, source := range sources {
		document = tree.Merge(document, foreignPart(source))
	}
	return document.TOML()
}

// A writer moves settings from left to out.
type writer struct {
	left     *leftover.Spec
	out      settings
	findings *finding.List
}

// refuseLeaves refuses each value that a tree still holds.
func (w *writer) refuseLeaves(v *tree.Value, prefix string) {
	eachLeaf(v, "", func(path string, leaf *tree.Value) {
		if !leaf.IsEmpty() {
			w.left.Refuse(leaf.At, prefix+path)
		}
	})
}

// checkText refuses text that only the node could fill in, or that TOML cannot hold.
func (w *writer) checkText(path string, v *tree.Value) {
	switch {
	case node.IsUnknown(path + v.Text):
		w.left.Refuse(v.At, "the value of "+node.Display(path)+", which is known only at boot")
	case !utf8.ValidString(path) || !utf8.ValidString(v.Text):
		w.left.Refuse(v.At, "the value of "+strings.ToValidUTF8(path, "?")+", which is not UTF-8")
	}
	for _, item := range v.Items {
		eachLeaf(item, path, w.checkText)
	}
}

func encoded(content node.Text) node.Text {
	if node.IsUnknown(content.Value) {
		return content // for checkText to find
	}
	return tree.Of(base64.StdEncoding.EncodeToString([]byte(content.Value)), content.At)
}

func (w *writer) cluster() {
	cluster, k := &w.left.Cluster, &w.out.Kubernetes
	k.ClusterName, k.APIServer, k.Certificate = leftover.Move(&cluster.Name), leftover.Move(&cluster.Endpoint), leftover.Move(&cluster.CertificateAuthority)
	if k.APIServer.Set {
		k.APIServer.Value = withScheme(k.APIServer.Value)
	}
	if strings.Contains(k.Certificate.Value, "-----BEGIN") {
		k.Certificate = encoded(k.Certificate)
	}
	k.Certificate.Value = strings.Join(strings.Fields(k.Certificate.Value), "")
	if k.ClusterName.Set && !k.Standalone.Value && (!k.APIServer.Set || !k.Certificate.Set) {
		w.findings.Errorf(k.ClusterName.At, "Bottlerocket does not look up a cluster by its name; give its endpoint and certificate authority too")
	}
	if !cluster.Outpost.Value {
		cluster.Outpost, cluster.ID = node.Switch{}, node.Text{} // the ID counts only on an Outpost
	}
	// Bottlerocket takes the IP family from cluster DNS, and asks EKS when that is not given.
	cluster.IPFamily = node.Text{}
	cidr := leftover.Move(&cluster.ServiceCIDR)
	if !cidr.Set || k.Rest["cluster-dns-ip"] != nil {
		return
	}
	services, err := netip.ParsePrefix(strings.TrimSpace(cidr.Value))
	if err != nil {
		w.left.Refuse(cidr.At, "the service CIDR "+node.Display(cidr.Value)+", from which no DNS address follows")
		return
	}
	address := services.Masked().Addr()
	for range 10 {
		address = address.Next()
	}
	w.set(kubernetesTable, "cluster-dns-ip", tree.NewString(address.String(), cidr.At))
}

// set adds a key that is in one of the field lists.
func (w *writer) set(table, key string, value *tree.Value) {
	if !value.IsEmpty() {
		fields := w.out.fields(table)
		*fields = lo.Assign(*fields, map[string]*tree.Value{key: value})
	}
}

func (w *writer) registration() {
	k := &w.out.Kubernetes
	k.Labels = leftover.Move(&w.left.Labels)
	for _, key := range sortedKeys(k.Labels) {
		w.left.RefuseFact(k.Labels[key].Value, k.Labels[key].At, "label "+key)
	}
	last := lo.Keyify(node.DistinctTaints(w.left.Taints))
	k.Taints = map[string]node.Texts{}
	for _, taint := range lo.Uniq(leftover.Move(&w.left.Taints)) {
		if lo.HasKey(last, taint) {
			w.left.RefuseFact(taint.Value, taint.At, "taint "+taint.Key)
			k.Taints[taint.Key] = extend(k.Taints[taint.Key], tree.Of([]string{taint.Value + ":" + taint.Effect}, taint.At))
		}
	}
	if from := leftover.Move(&w.left.NameFrom); from.Set {
		k.HostnameSource = tree.Of(lo.Ternary(from.Value == node.NameFromInstanceID, fromInstanceID, fromPrivateDNS), from.At)
	}
}

func (w *writer) containerd() {
	in := &w.left.Containerd
	var config *tree.Value
	for _, text := range leftover.Move(&in.Config) {
		config = tree.Merge(config, tree.ParseTOML(text.Value, text.At, w.findings))
	}
	config.Take("version")
	for _, field := range containerdFields {
		if value := cmp.Or(config.Take("plugins", field.plugin3, field.option), config.Take("plugins", field.plugin2, field.option)); value != nil {
			w.set(field.table, field.key, field.form.toSetting(value, "containerd config "+field.option, w.findings))
		}
	}
	w.refuseLeaves(config, "containerd config ")
	if fast := leftover.Move(&in.FastImagePull); fast.Set {
		w.out.Runtime.Snapshotter = tree.Of(lo.Ternary(fast.Value, soci, overlayfs), fast.At)
	}
	mirrors, credentials := leftover.Move(&in.Mirrors), leftover.Move(&in.Credentials)
	w.out.Registry.Mirrors = tree.Encode(lo.Map(sortedKeys(mirrors), func(registry string, _ int) mirror {
		return mirror{Registry: registry, Endpoints: mirrors[registry]}
	}), finding.Pos{})
	for _, registry := range sortedKeys(credentials) {
		c := credentials[registry]
		w.out.Registry.Credentials = append(w.out.Registry.Credentials,
			credential{Registry: registry, Username: c.Username, Password: c.Password, Auth: c.Auth, IdentityToken: c.IdentityToken})
	}
}
