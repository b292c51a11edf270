package clusterfile_test

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

const tidy = `apiVersion: apps.sealos.io/v1beta1
kind: Cluster
metadata:
  name: shop
spec:
  image: [kubernetes:v1.34.3]
  network: none
  env: [A=b=c, defaultVIP=10.9.9.9]
  ssh: {user: ops, port: 2200, passwdFile: secrets/password, pkData: shared}
  hosts:
  - {roles: [master], ips: [10.0.0.1]}
  - roles: [node]
    ips: [10.0.0.2, 10.0.0.3:23]
    ssh: {port: 2222, passwdEnv: PASSWORD, pk: ~/own}
    env: [D=e]
    labels: {rack: "01", node-role.kubernetes.io/gpu: ""}
    taints: [a=b:NoSchedule, c:NoExecute]
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {bindPort: 8443}
`

// untidy means the same as tidy.
const untidy = `---
" Kind ": " initCONFIGURATION "
LocalAPIEndpoint: {BINDPORT: " 8443 ", AdvertiseAddress: 10.0.0.1}
---
# nothing
---
STATUS: {base: &base {User: nobody, port: "2200"}}
SPEC:
  Hosts:
  - {Roles: [" Control-Plane "], IPs: [" 10.0.0.1 "], ssh: null}
  - null
  - roles: [WORKER]
    ips: ["10.0.0.2, 10.0.0.3:23"]
    ssh: {Port: 2222.0, PasswdEnv: PASSWORD, PK: ~/own, passwd: "", pkName: x}
    env: [D=e]
    labels: {" rack": 01, node-role.kubernetes.io/gpu: null}
    taints: [{Key: a, Value: b, Effect: noschedule}, {key: c, effect: NoExecute}]
  SSH: {<<: *base, user: " ops", passwdFile: ./secrets/password, pkData: shared}
  Env: [A=b=c, defaultVIP=10.9.9.9]
  Network: ""
  Network: NONE
  Image: [" kubernetes:v1.34.3 "]
Metadata: {Name: "shop ", creationTimestamp: 2023-05-24T03:54:52Z}
kind: cluster
...
`

func TestEverySpellingAndEncodingGivesTheSameCluster(t *testing.T) {
	shared := clusterfile.SSH{User: "ops", Port: 2200, Password: clusterfile.Secret{File: "/site/secrets/password"}, KeyData: "shared"}
	node := func(ip string, port uint16) clusterfile.Host {
		return clusterfile.Host{
			IP: netip.MustParseAddr(ip), Role: clusterfile.Node, Env: []string{"D=e"},
			SSH:    clusterfile.SSH{User: "ops", Port: port, Password: clusterfile.Secret{Variable: "PASSWORD"}, KeyFile: "~/own"},
			Labels: map[string]string{"rack": "01", "node-role.kubernetes.io/gpu": ""},
			Taints: []clusterfile.Taint{{Key: "a", Value: "b", Effect: "NoSchedule"}, {Key: "c", Effect: "NoExecute"}},
		}
	}
	want := &clusterfile.Cluster{
		Name: "shop", Images: []clusterfile.Image{{Name: "kubernetes:v1.34.3"}}, SSH: shared,
		Env: []string{"A=b=c", "defaultVIP=10.9.9.9"}, Network: clusterfile.NetworkNone,
		VIP: netip.MustParseAddr("10.9.9.9"), APIPort: 8443,
		PodSubnets:     []netip.Prefix{netip.MustParsePrefix("10.128.0.0/11")},
		ServiceSubnets: []netip.Prefix{netip.MustParsePrefix("10.96.0.0/22")},
		Hosts: []clusterfile.Host{
			{IP: netip.MustParseAddr("10.0.0.1"), Role: clusterfile.Master, SSH: shared}, node("10.0.0.2", 2222), node("10.0.0.3", 23),
		},
	}
	for name, file := range map[string]string{
		"tidy": tidy, "untidy": untidy, "CRLF": strings.ReplaceAll(tidy, "\n", "\r\n"), "BOM": "\ufeff" + tidy, "UTF-16": utf16(t, tidy),
	} {
		t.Run(name, func(t *testing.T) {
			got, err := clusterfile.Parse("/site/Clusterfile", []byte(file))
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(want, got, sameMeaning); diff != "" || got.Warnings != nil {
				t.Errorf("warnings %q, difference:\n%s", got.Warnings, diff)
			}
		})
	}
}

func utf16(t *testing.T, file string) string {
	t.Helper()
	encoded, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(file)
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

func TestSyntaxErrorsKeepTheirLineInUTF16(t *testing.T) {
	checkPrefixes(t, refusal(t, utf16(t, minimal+"\tvip: a\n")), "f:7: invalid YAML: this line is indented with a tab")
}

func TestDefaults(t *testing.T) {
	for image, network := range map[string][2]string{"kubernetes:v1.34.3": {"default", "10.128.0.0/11"}, "labring/kubernetes:v1.25.0": {"none", "100.64.0.0/10"}} {
		c := parse(t, strings.Replace(minimal, "kubernetes:v1.34.3", image, 1))
		got := fmt.Sprintln(c.Hosts[0].SSH.User, c.Hosts[0].Endpoint(), c.Network, c.VIP, c.APIPort, c.PodSubnets, c.ServiceSubnets, c.Images[0].Position)
		if want := "root 10.0.0.1:22 " + network[0] + " 10.103.97.2 6443 [" + network[1] + "] [10.96.0.0/22] f:4\n"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestASmallerNodeRangeLetsMoreHostsShareADualStackSubnet(t *testing.T) {
	c := parse(t, minimal+`  - {ips: [10.0.1.1-10.0.1.3], roles: [node]}
---
kind: ClusterConfiguration
networking: {podSubnet: "10.9.0.0/24, fd00::/62"}
controllerManager: {extraArgs: [{name: node-cidr-mask-size-ipv4, value: 26}]}
`)
	if got := fmt.Sprint(c.PodSubnets); got != "[10.9.0.0/24 fd00::/62]" {
		t.Errorf("got %s", got)
	}
}
