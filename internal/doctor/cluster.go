package doctor

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/node"
)

const (
	nodeUserPrefix = "system:node:"
	nodesGroup     = "system:nodes"
	maxAnswer      = 4 << 20
	askAgain       = "the cluster may be unwell; ask again"
)

type userInfo struct {
	Username string
	Groups   []string
}

type (
	taint     struct{ Key string }
	condition struct{ Type, Status, Message string }

	nodeObject struct {
		Spec struct {
			ProviderID string
			Taints     []taint
		}
		Status struct{ Conditions []condition }
	}
)

// ask calls the API server as kubelet. The error of a refusal holds the server's own words.
func (e *exam) ask(ctx context.Context, method, path, body string, into any) (code int, err error) {
	ctx, cancel := e.briefly(ctx)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, strings.TrimSuffix(e.api.url.String(), "/")+path, strings.NewReader(body))
	if err != nil {
		return 0, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "nodeagent-doctor")
	if e.login.token != "" {
		request.Header.Set("Authorization", "Bearer "+e.login.token)
	}
	roots, _ := e.authorities() // the ca check has passed
	response, err := e.transport(&tls.Config{RootCAs: roots, Certificates: e.login.certificates}).RoundTrip(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	answer := json.NewDecoder(io.LimitReader(response.Body, maxAnswer))
	if response.StatusCode < http.StatusMultipleChoices {
		return response.StatusCode, answer.Decode(into)
	}
	var refusal struct{ Message string }
	_ = answer.Decode(&refusal)
	return response.StatusCode, fmt.Errorf("%d: %s", response.StatusCode, cmp.Or(refusal.Message, http.StatusText(response.StatusCode)))
}

func (e *exam) nodeName() string {
	return strings.ToLower(cmp.Or(e.kubelet.flags["hostname-override"], strings.TrimSpace(e.read("/proc/sys/kernel/hostname"))))
}

func (e *exam) access(ctx context.Context) Result {
	var review struct{ Status struct{ UserInfo userInfo } }
	code, err := e.ask(ctx, http.MethodPost, "/apis/authentication.k8s.io/v1/selfsubjectreviews",
		`{"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}`, &review)
	switch {
	case code == http.StatusUnauthorized:
		return e.unknownUser()
	case code == http.StatusNotFound || code == http.StatusForbidden: // before 1.28, or with its default roles changed
		return result(OK, "the cluster knows this node's credentials")
	case err != nil:
		return result(Failed, "the API server: %v", err).cure(askAgain)
	}
	e.user = review.Status.UserInfo
	return result(OK, "known as %s", e.user.Username)
}

func (e *exam) unknownUser() Result {
	switch {
	case len(e.login.certificates) > 0:
		return result(Failed, "401: the cluster refuses kubelet's certificate").cure("%s", e.startOver())
	case e.api.user.Get("exec") == nil:
		return result(Failed, "401: the cluster refuses the token in %s", e.api.path).cure("bootstrap tokens expire; put a new one in the input")
	}
	who := lo.Ternary(e.login.role == "", "the identity that signs kubelet's token", "the role "+e.login.role)
	cluster := e.api.argument("cluster-name", "CLUSTER")
	return result(Failed, "401: the cluster does not know %s, or is not named %s", who, cluster).cure(
		"check the cluster's name, then give the role an access entry:\n"+
			"aws eks create-access-entry --cluster-name %s --region %s --type %s \\\n"+
			"  --principal-arn \"$(aws iam get-role --role-name %s --query Role.Arn --output text)\"\n"+
			"or, in the aws-auth ConfigMap, map its ARN without any path to the username %s\n"+
			"and the groups system:bootstrappers and system:nodes",
		cluster, e.api.argument("region", "REGION"), lo.Ternary(e.namedByID(), "EC2", "EC2_LINUX"), cmp.Or(e.login.role, "ROLE"), e.mappedName())
}

func (e *exam) namedByID() bool {
	return strings.HasPrefix(e.nodeName(), "i-") && !strings.Contains(e.nodeName(), ".")
}

func (e *exam) mappedName() string {
	return nodeUserPrefix + lo.Ternary(e.namedByID(), "{{SessionName}}", "{{EC2PrivateDNSName}}")
}

// name tries the registration as a dry run, since a node may read more Nodes than it may create.
func (e *exam) name(ctx context.Context) Result {
	if e.api.bootstrapping {
		return result(Failed, "kubelet has not been given its client certificate").
			cure("look for its request in `kubectl get csr`, and approve it; if there is none, see `journalctl -b -u kubelet`")
	}
	name, _ := json.Marshal(e.nodeName())
	code, err := e.ask(ctx, http.MethodPost, "/api/v1/nodes?dryRun=All",
		`{"apiVersion": "v1", "kind": "Node", "metadata": {"name": `+string(name)+`}}`, new(struct{}))
	switch {
	case err == nil || code == http.StatusConflict:
		return result(OK, "may register %s", e.nodeName())
	case code == http.StatusForbidden:
		return result(Failed, "%v", err).cure("%s", e.forbiddenCure())
	case code == http.StatusUnprocessableEntity:
		return result(Failed, "%v", err).cure("give kubelet a --hostname-override that is a DNS name, or none")
	}
	return result(Failed, "the API server: %v", err).cure(askAgain)
}

func (e *exam) forbiddenCure() string {
	allowed, isNode := strings.CutPrefix(e.user.Username, nodeUserPrefix)
	switch {
	case e.user.Username != "" && (!isNode || !slices.Contains(e.user.Groups, nodesGroup)):
		return fmt.Sprintf("the role is not mapped as a node: replace its access entry with one of type EC2_LINUX,\nor in aws-auth give it the username %s and the group %s", e.mappedName(), nodesGroup)
	case isNode && allowed == "":
		return "the cluster could not look this instance's name up; allow ec2:DescribeInstances to the cluster's own role"
	case allowed == e.nodeName():
		return "the name is right, so an admission policy or webhook refuses the Node; see the message above"
	case strings.HasPrefix(allowed, "i-") && !strings.Contains(allowed, "."):
		return "the role may register only " + allowed + ": turn the InstanceIdNodeName feature gate on, and give no --hostname-override"
	case e.namedByID():
		return "a node named by its instance ID needs an access entry of type EC2, or the aws-auth username " + e.mappedName() + ";\nor turn the InstanceIdNodeName feature gate off"
	}
	return "the role may register only " + cmp.Or(allowed, "the instance's private DNS name") + ": remove --hostname-override from the input, or set it to that"
}

func (e *exam) node(ctx context.Context) Result {
	code, err := e.ask(ctx, http.MethodGet, "/api/v1/nodes/"+e.nodeName(), "", &e.object)
	ours, theirs := e.kubelet.config.Get("providerID").AsText(), e.object.Spec.ProviderID
	switch {
	case code == http.StatusNotFound:
		ctx, cancel := e.patiently(ctx)
		defer cancel()
		return result(Failed, "the cluster has no Node %s\nkubelet's log says: %s", e.nodeName(), e.System.LastWords(ctx, node.KubeletService)).
			cure("kubelet registers only as it starts, so if the Node was deleted, `systemctl restart kubelet`; otherwise see `journalctl -b -u kubelet`")
	case err != nil:
		return result(Failed, "the API server: %v", err).cure(askAgain)
	case ours != "" && theirs != "" && ours != theirs && e.kubelet.flags["provider-id"] == "":
		return result(Failed, "the Node %s belongs to an earlier instance, %s", e.nodeName(), theirs).
			cure("kubectl delete node %s, then `systemctl restart kubelet` here", e.nodeName())
	}
	return result(OK, "registered")
}

func (e *exam) ready(context.Context) Result {
	ready, _ := lo.Find(e.object.Status.Conditions, func(c condition) bool { return c.Type == "Ready" })
	if ready.Status != "True" {
		return result(Failed, "the Node is not Ready: %s", cmp.Or(ready.Message, "kubelet has not reported yet")).
			cure("kubelet reports every 10s, so ask again; then see `kubectl describe node %s`", e.nodeName())
	}
	if slices.Contains(e.object.Spec.Taints, taint{"node.cloudprovider.kubernetes.io/uninitialized"}) {
		return result(Warning, "the Node is Ready, but takes no pods until the cloud controller has initialized it").
			cure("if this lasts, see the cloud controller manager's log, and allow ec2:DescribeInstances to its role")
	}
	return result(OK, "the Node is Ready")
}
