package translate

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/input"
	"github.com/nodeagent/nodeagent/internal/kubelet"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

func lift(texts ...string) (Node, finding.List) {
	files := lo.Map(texts, func(text string, _ int) input.File { return input.File{Name: "in", Data: []byte(text)} })
	var f finding.List
	n := Split(input.Read(files, input.Options{}, new(finding.List))).Lift(&f)
	return n, f.Sorted()
}

func settingsText(spec node.Spec) string {
	return strings.Join(append([]string{tree.Encode(spec, finding.Pos{}).String()}, kubelet.FlagText(spec.Kubelet.Args)...), " ")
}

const (
	bash = "#!/bin/bash\n"
	call = "/etc/eks/bootstrap.sh shop\n"
	shop = `{"cluster":{"name":"shop"}`

	// The files are eksctl's in name and in what they do.
	eksctlFiles = `#cloud-config
packages: null
write_files:
- path: /etc/eksctl/kubelet-extra.json
  content: '{"kubeReserved": {"cpu": "300m"}}'
- path: /etc/eksctl/kubelet.env
  content: "CLUSTER_NAME=shop\nNODE_LABELS=a=1"
- path: /var/lib/cloud/scripts/eksctl/bootstrap.helper.sh
  permissions: "0755"
  content: |
    #!/bin/bash
    source /etc/eksctl/kubelet.env
    get_metadata() { curl "http://169.254.169.254/latest/meta-data/$1"; }
    KUBELET_EXTRA_ARGS="--node-labels=$NODE_LABELS,life=$(get_metadata instance-life-cycle)"
- path: /var/lib/cloud/scripts/eksctl/bootstrap.al2.sh
  permissions: "0755"
  content: |
    #!/bin/bash
    source /var/lib/cloud/scripts/eksctl/bootstrap.helper.sh
    /etc/eks/bootstrap.sh "$CLUSTER_NAME" --kubelet-extra-args "$KUBELET_EXTRA_ARGS"
    systemctl restart kubelet
runcmd:
`
	eksctlEnd = "- [/var/lib/cloud/scripts/eksctl/bootstrap.helper.sh]\n"
)

func TestLift(t *testing.T) {
	for name, test := range map[string]struct {
		in, scripts []string
		settings    string
		warning     string
	}{
		"Karpenter": {
			in: []string{"#!/bin/bash -xe\nexec > >(tee /var/log/user-data.log|logger -t user-data -s 2>/dev/console) 2>&1\n" +
				"/etc/eks/bootstrap.sh 'shop' \\\n--use-max-pods false \\\n--kubelet-extra-args '--node-labels=\"a=1\" --max-pods=58'"},
			settings: shop + `,"kubelet":{"useENILimit":false},"labels":{"a":"1"}} --max-pods=58`,
		},
		"Terraform": {
			in: []string{bash + "set -e\nURL=https://a\nDIR=/data\nmkdir $DIR # ours\nexport SERVICE_IPV4_CIDR=10.0.0.0/16\n" +
				"/etc/eks/bootstrap.sh shop --apiserver-endpoint $URL\nyum install -y htop\n"},
			scripts:  []string{bash + "set -e\nDIR=/data\nmkdir $DIR # ours\nexport SERVICE_IPV4_CIDR=10.0.0.0/16\nyum install -y htop\n"},
			settings: `{"cluster":{"endpoint":"https://a","name":"shop","serviceCIDR":"10.0.0.0/16"}}`,
			warning:  "in:8: warning: the commands from here on followed the call",
		},
		"CDK": {
			in:       []string{bash + "set -o xtrace\n" + call + "/opt/aws/bin/cfn-signal --exit-code $? --stack S\n"},
			scripts:  []string{bash + "set -o xtrace\ntrue\n/opt/aws/bin/cfn-signal --exit-code $? --stack S\n"},
			settings: shop + "}", warning: "in:4: warning: cfn-signal now runs before kubelet",
		},
		"managed node group with a profile": {
			in: []string{bash + "cat <<-EOF > /etc/profile.d/bootstrap.sh\nexport USE_MAX_PODS=false\nEOF\n" +
				`sed -i '/^set -o errexit/a\\nsource /etc/profile.d/bootstrap.sh' /etc/eks/bootstrap.sh` + "\n", bash + "set -ex\n" + call},
			settings: shop + `,"kubelet":{"useENILimit":false}}`,
		},
		"eksctl's max pods": {
			in: []string{`#!/bin/sh
sed -i 's/KUBELET_EXTRA_ARGS=$2/KUBELET_EXTRA_ARGS="$2 --max-pods=9"/' /etc/eks/bootstrap.sh`, bash + "/etc/eks/bootstrap.sh shop --kubelet-extra-args --v=3"},
			settings: shop + "} --v=3 --max-pods=9",
		},
		"eksctl": {
			in:       []string{eksctlFiles + "- [/bin/bash, -c, mkdir /a]\n- [/var/lib/cloud/scripts/eksctl/bootstrap.al2.sh]\n" + eksctlEnd},
			scripts:  []string{"#!/bin/sh\n'/bin/bash' '-c' 'mkdir /a'\n"},
			settings: shop + `,"kubelet":{"config":{"kubeReserved":{"cpu":"300m"}}},"labels":{"a":"1","life":"${lifeCycle}"}}`,
		},
		"eksctl with an override": {
			in: []string{eksctlFiles + `- [/bin/bash, -c, "source /var/lib/cloud/scripts/eksctl/bootstrap.helper.sh\n` +
				`/etc/eks/bootstrap.sh $CLUSTER_NAME --kubelet-extra-args $KUBELET_EXTRA_ARGS"]` + "\n" + eksctlEnd},
			settings: shop + `,"labels":{"a":"1","life":"${lifeCycle}"}}`,
		},
		"Cluster API": {
			in:      []string{"#cloud-config\nruncmd:\n- mkdir /a\n- /etc/eks/bootstrap.sh shop --ip-family ipv4\n"},
			scripts: []string{"#!/bin/sh\nmkdir /a\n"}, settings: `{"cluster":{"ipFamily":"ipv4","name":"shop"}}`,
		},
		"jq before and after": {
			in: []string{bash + "C=" + al2KubeletConfig + "\n" + `echo "$(jq ".a=true | .b.\"c.d\" = \"x|y\"" $C)" > $C` + "\n" + call +
				`jq '. += {"e": 1}' $C > /tmp/c && mv /tmp/c $C` + "\nsystemctl daemon-reload && systemctl restart kubelet\n"},
			settings: shop + `,"kubelet":{"config":{"a":true,"b":{"c.d":"x|y"},"e":1}}}`,
		},
		"a fact in a label": {
			in: []string{bash + "ZONE=$(curl -s http://169.254.169.254/latest/meta-data/placement/availability-zone)\n" +
				"sudo /etc/eks/bootstrap.sh shop --kubelet-extra-args --node-labels=z=in-$ZONE 2>&1 | tee /log || exit 1\n"},
			settings: shop + `,"labels":{"z":"in-${zone}"}}`,
		},
		"an endpoint from the CLI": {
			in:       []string{bash + "URL=$(aws eks describe-cluster --name shop --output text)\n/etc/eks/bootstrap.sh shop --apiserver-endpoint $URL\n"},
			settings: shop + "}",
		},
		"one line": {in: []string{bash + "mkdir /a; /etc/eks/bootstrap.sh shop # join\n"}, scripts: []string{bash + "mkdir /a; true # join\n"}, settings: shop + "}"},
		"a download is kept": {
			in: []string{bash + "X=$(curl -o /a https://a)\n" + call}, scripts: []string{bash + "X=$(curl -o /a https://a)\n"}, settings: shop + "}",
		},
		"no call": {
			in:      []string{bash + "# was /etc/eks/bootstrap.sh\nsystemctl restart kubelet\n\n"},
			scripts: []string{bash + "# was /etc/eks/bootstrap.sh\nsystemctl restart kubelet\n\n"}, settings: "{}",
		},
	} {
		t.Run(name, func(t *testing.T) {
			n, f := lift(test.in...)
			whole := n.Whole()
			scripts := lo.Map(whole.Scripts.Run, func(s node.Script, _ int) string { return s.Content.Value })
			if !slices.Equal(scripts, test.scripts) || len(whole.Host.Files) > 0 {
				t.Errorf("scripts = %q, want %q; files = %d", scripts, test.scripts, len(whole.Host.Files))
			}
			if diff := cmp.Diff(test.settings, settingsText(n.Settings)); diff != "" {
				t.Error(diff)
			}
			if len(f) != min(len(test.warning), 1) || len(f) > 0 && !strings.HasPrefix(f[0].String(), test.warning) {
				t.Errorf("findings = %q, want %q", f, test.warning)
			}
		})
	}
}

func TestLiftRefuses(t *testing.T) {
	const instanceType = "T=$(imds /latest/meta-data/instance-type)\n"
	labels := func(text string) string {
		return `/etc/eks/bootstrap.sh shop --kubelet-extra-args "--node-labels=` + text + "\"\n"
	}
	for script, want := range map[string]string{
		"if [ -e /a ]; then\n" + call + "fi\n":                                       "one plain call",
		call + call:                                                                  "exactly once",
		call + "kubectl label node a b=c\n":                                          "uses kubectl",
		call + "sed -i s/a/b/ /etc/containerd/config.toml\n":                         "uses /etc/containerd",
		"/etc/eks/bootstrap.sh shop && crictl pull a\n":                              "uses crictl",
		labels("a=$(cat /a)"):                                                        "labels.a is known only at boot",
		labels("$(cat /a)"):                                                          "known only at boot",
		instanceType + labels("family=${T%%.*}"):                                     "labels.family is known only at boot",
		instanceType + labels("size=$(echo $T | cut -d. -f2)"):                       "labels.size is known only at boot",
		instanceType + "L=a=1; if [[ $T == g* ]]; then L=a=2; fi\n" + labels("$L"):   "known only at boot",
		"/etc/eks/bootstrap.sh shop --kubelet-extra-args \"$(cat /a)\"\n":            "known only at boot",
		"N=$(/etc/eks/max-pods-calculator.sh)\n" + call:                              "max-pods-calculator.sh, which only",
		"C=" + al2KubeletConfig + "\nsed -i s/a/b/ $C\n" + call:                      "kubelet-config.json, which only",
		"C=" + al2KubeletConfig + "\necho \"$(jq 'del(.a)' $C)\" > $C\n" + call:      "kubelet-config.json, which only",
		"sed -i s/a/b/ /etc/eks/bootstrap.sh\n" + call:                               "one plain call",
		"sed -i 's/x=$KUBELET_EXTRA_ARGS/y/' /etc/eks/bootstrap.sh\n" + call:         "cannot be followed",
		"echo KUBELET_EXTRA_ARGS > /etc/systemd/system/kubelet.service.d/a\n" + call: "through a variable",
	} {
		if _, f := lift(bash + script); !slices.ContainsFunc(f, func(each finding.Finding) bool {
			return each.Severity == finding.Error && strings.Contains(each.Message, want)
		}) {
			t.Errorf("%q: findings = %q, want an error with %q", script, f, want)
		}
	}
}

func TestReadFilter(t *testing.T) {
	for filter, want := range map[string]string{
		`.a = 1`:                           `{"a":1}`,
		`.featureGates["A"] |= false`:      `{"featureGates":{"A":false}}`,
		`. * {"kubeReserved": {"cpu": 1}}`: `{"kubeReserved":{"cpu":1}}`,
		`.kubeReserved += {"cpu": 1}`:      `{"kubeReserved":{"cpu":1}}`,
		`. + {"kubeReserved": {"cpu": 1}}`: "null",
		`.kubeReserved = {"cpu": 1}`:       "null",
		`.a += 1`:                          "null",
		`.a + {}`:                          "null",
		`.a = .b`:                          "null",
		`.a = 1 + 1`:                       "null",
		`. = {}`:                           "null",
		`.a = 1 |`:                         "null",
	} {
		if got := readFilter(filter, finding.Pos{}).String(); got != want {
			t.Errorf("%s gives %s, want %s", filter, got, want)
		}
	}
}

func FuzzLift(f *testing.F) {
	f.Add("C=" + al2KubeletConfig + "\necho \"$(jq .a=1 $C)\" > $C; bash -c 'a; " + call + "' &\nx $?")
	f.Add("A=$(imds /meta-data/instance-id)\nexec " + call + "cat <<X\nX\n")
	f.Fuzz(func(t *testing.T, script string) {
		n, found := lift(bash + script)
		if _, valid := parse(bash + script); !valid || found.HasErrors() || strings.ContainsAny(script, "\r\x00") {
			return
		}
		for _, rest := range n.Whole().Scripts.Run {
			if _, valid := parse(rest.Content.Value); !valid {
				t.Errorf("what is left is not shell: %q", rest.Content.Value)
			}
		}
	})
}
