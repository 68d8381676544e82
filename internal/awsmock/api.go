package awsmock

import (
	"encoding/base64"
	"fmt"
	"html"
	"net/http"
	"strings"
	"time"

	"github.com/samber/lo"
)

// clockTolerance is how far from AWS's clock a signature's date may be.
const clockTolerance = 5 * time.Minute

// action names the call in any of the three protocols.
func action(r *http.Request) string {
	if _, name, ok := strings.Cut(r.Header.Get("X-Amz-Target"), "."); ok {
		return name
	}
	if r.Method == http.MethodGet && strings.HasPrefix(r.URL.Path, "/clusters/") {
		return "DescribeCluster"
	}
	return r.FormValue("Action")
}

func (x *exchange) isEC2() bool { return strings.HasPrefix(x.name, "ec2:") }

func (x *exchange) serveAPI(signed signature) {
	switch {
	case !signed.madeWith(x.Keys, x.r, x.body) && x.isEC2():
		x.refuse(http.StatusUnauthorized, "AuthFailure", "the credentials or the signature are not valid")
	case !signed.madeWith(x.Keys, x.r, x.body):
		x.refuse(http.StatusForbidden, "UnrecognizedClientException", "the credentials or the signature are not valid")
	case !signed.fresh(x.now(), clockTolerance):
		x.refuse(http.StatusBadRequest, lo.Ternary(x.isEC2(), "RequestExpired", "InvalidSignatureException"), "Signature expired")
	case x.name == "eks:DescribeCluster":
		x.describeCluster()
	case x.name == "ec2:DescribeInstances":
		x.describeInstances()
	case x.name == "ec2:DescribeInstanceTypes":
		x.describeInstanceTypes()
	case x.name == "ecr:GetAuthorizationToken":
		x.reply(http.StatusOK, "application/x-amz-json-1.1", encode(object{"authorizationData": []object{x.authorization()}}))
	case x.name == "ecr-public:GetAuthorizationToken":
		x.reply(http.StatusOK, "application/x-amz-json-1.1", encode(object{"authorizationData": x.authorization()}))
	default:
		x.refuse(http.StatusBadRequest, "InvalidAction", x.name+" is not imitated")
	}
}

// refuse answers with an error in the service's own form.
func (x *exchange) refuse(status int, code, message string) {
	switch {
	case x.isEC2():
		x.reply(status, "text/xml", fmt.Sprintf(
			"<Response><Errors><Error><Code>%s</Code><Message>%s</Message></Error></Errors><RequestID>mock</RequestID></Response>",
			code, html.EscapeString(message)))
	case strings.HasPrefix(x.name, "eks:"):
		x.w.Header().Set("X-Amzn-Errortype", code+":http://internal.amazon.com/coral/")
		x.reply(status, "application/json", encode(object{"message": message}))
	default:
		x.reply(status, "application/x-amz-json-1.1", encode(object{"__type": "com.amazon.coral.service#" + code, "Message": message}))
	}
}

func (x *exchange) describeCluster() {
	name := strings.TrimPrefix(x.r.URL.Path, "/clusters/")
	if name != x.ClusterName {
		x.refuse(http.StatusNotFound, "ResourceNotFoundException", "No cluster found for name: "+name+".")
		return
	}
	c := x.Cluster
	network := object{"ipFamily": "ipv4", "serviceIpv4Cidr": c.ServiceCIDR}
	if strings.Contains(c.ServiceCIDR, ":") {
		network = object{"ipFamily": "ipv6", "serviceIpv6Cidr": c.ServiceCIDR}
	}
	cluster := object{
		"name": name, "id": lo.EmptyableToPtr(c.ID), "status": lo.Ternary(c.Endpoint == "", "CREATING", "ACTIVE"),
		"endpoint": lo.EmptyableToPtr(c.Endpoint), "certificateAuthority": object{"data": c.CertificateAuthority},
		"kubernetesNetworkConfig": network, "outpostConfig": nil,
	}
	if c.Outpost {
		cluster["outpostConfig"] = object{"controlPlaneInstanceType": "m5.large"}
	}
	x.reply(http.StatusOK, "application/json", encode(object{"cluster": cluster}))
}

func (x *exchange) authorization() object {
	return object{
		"authorizationToken": base64.StdEncoding.EncodeToString([]byte("AWS:" + x.ECRPassword)),
		"expiresAt":          float64(x.now().Add(12*time.Hour).UnixMilli()) / 1000,
	}
}
