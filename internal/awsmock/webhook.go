package awsmock

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// tokenLife is how long EKS accepts a token, whatever its X-Amz-Expires says.
const tokenLife = 15 * time.Minute

func (x *exchange) serveWebhook() {
	var review struct {
		APIVersion string
		Spec       struct{ Token string }
	}
	if err := json.Unmarshal(x.body, &review); err != nil {
		x.reply(http.StatusBadRequest, "text/plain", err.Error())
		return
	}
	status := object{"authenticated": x.Accepts(review.Spec.Token), "user": object{
		"username": cmp.Or(x.WebhookUser, "system:node:"+x.PrivateDNSName), "groups": []string{"system:nodes"},
	}}
	x.reply(http.StatusOK, "application/json", encode(object{"apiVersion": review.APIVersion, "kind": "TokenReview", "status": status}))
}

// Accepts reports whether a bearer token is a call to STS's GetCallerIdentity that the role presigned for the cluster.
func (s Settings) Accepts(token string) bool {
	encoded, prefixed := strings.CutPrefix(token, "k8s-aws-v1.")
	text, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(encoded, "="))
	if !prefixed || err != nil {
		return false
	}
	u, err := url.Parse(string(text))
	if err != nil {
		return false
	}
	cluster := s.ClusterName
	if s.Cluster.Outpost {
		cluster = s.Cluster.ID
	}
	request := &http.Request{Method: http.MethodGet, URL: u, Host: u.Host, Header: http.Header{"X-K8s-Aws-Id": {cluster}}}
	query := u.Query()
	signed := querySignature(query)
	expires, err := strconv.Atoi(query.Get("X-Amz-Expires"))
	return err == nil && expires >= 0 && expires <= int(tokenLife.Seconds()) &&
		query.Get("Action") == "GetCallerIdentity" && signed.service == "sts" && signed.headers == "host;x-k8s-aws-id" &&
		signed.fresh(time.Now().Add(s.ClockSkew), tokenLife) && signed.madeWith(s.Keys, request, nil)
}
