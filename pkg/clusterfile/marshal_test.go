package clusterfile_test

import (
	"net/netip"
	"strconv"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/kubeadmapi"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

func TestMarshalGroupsLikeHostsAndSpellsOutTheDefaults(t *testing.T) {
	got, err := parse(t, minimal+`  - {ips: [10.0.0.2], roles: [worker]}
  - {ips: [10.0.0.3], roles: [node], ssh: {port: 23}}
  - {ips: [10.0.0.4], roles: [node], ssh: {user: ops}, taints: [gpu:NoSchedule]}
`).Marshal()
	const want = `apiVersion: apps.sealos.io/v1beta1
kind: Cluster
metadata:
  name: test
spec:
  image:
    - kubernetes:v1.34.3
  network: default
  vip: 10.103.97.2
  ssh:
    user: root
    port: 22
  hosts:
    - roles: [master]
      ips:
        - 10.0.0.1
    - roles: [node]
      ips:
        - 10.0.0.2
        - 10.0.0.3:23
    - roles: [node]
      ips:
        - 10.0.0.4
      ssh:
        user: ops
      taints:
        - key: gpu
          effect: NoSchedule
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint:
  bindPort: 6443
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
networking:
  podSubnet: 10.128.0.0/11
  serviceSubnet: 10.96.0.0/22
`
	if diff := cmp.Diff(want, string(got)); diff != "" || err != nil {
		t.Error(err, diff)
	}
}

var (
	// typedWords are valid as label keys and values, but YAML takes them for something else.
	typedWords = rapid.SampledFrom([]string{"a", "yes", "n", "Off", "null", "true", "0123", "1e3", "0x1F", "1_0", "1.0", "2024-01-02"})
	anyText    = rapid.OneOf(typedWords, rapid.StringN(1, 12, -1),
		rapid.StringOfN(rapid.RuneFrom([]rune(" \t\r\n\u0085\u2028\ufeff\x00a1:#-~<*&!|>{}[],'\"\\$%")), 1, 8, -1))
	envItems = rapid.SliceOfN(rapid.Map(anyText, func(value string) string { return "KEY=" + value }), 1, 2)
	secrets  = rapid.OneOf(
		rapid.SampledFrom([]clusterfile.Secret{{}, {File: "/it's a: file"}, {File: "~/password"}, {Variable: "NO"}}),
		rapid.Map(anyText, func(value string) clusterfile.Secret { return clusterfile.Secret{Inline: value} }))
	logins = rapid.Custom(func(t *rapid.T) clusterfile.SSH {
		return clusterfile.SSH{
			User:          typedWords.Draw(t, "user"),
			Port:          rapid.SampledFrom([]uint16{22, 59, 2222}).Draw(t, "port"),
			Password:      secrets.Draw(t, "password"),
			KeyFile:       rapid.SampledFrom([]string{"", "/key", "~/key"}).Draw(t, "key file"),
			KeyData:       rapid.OneOf(rapid.Just(""), anyText).Draw(t, "key data"),
			KeyPassphrase: secrets.Draw(t, "passphrase"),
		}
	})
)

// drawHost starts from the host before, so that some are alike and are grouped.
func drawHost(t *rapid.T, host clusterfile.Host, ip netip.Addr) clusterfile.Host {
	host.IP = ip
	switch rapid.IntRange(0, 5).Draw(t, "change") {
	case 0:
		host.SSH = logins.Draw(t, "login")
	case 1:
		host.Role = rapid.SampledFrom([]clusterfile.Role{clusterfile.Master, clusterfile.Node}).Draw(t, "role")
	case 2:
		host.Env = envItems.Draw(t, "env")
	case 3:
		host.Labels = rapid.MapOfN(typedWords, rapid.OneOf(rapid.Just(""), typedWords), 1, 3).Draw(t, "labels")
	case 4:
		host.Taints = []clusterfile.Taint{{Key: typedWords.Draw(t, "key"), Value: typedWords.Draw(t, "value"), Effect: "NoExecute"}}
	}
	return host
}

func TestAnEditedClusterSurvivesARoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := parse(t, minimal)
		c.Name, c.SSH, c.Env = typedWords.Draw(t, "name"), logins.Draw(t, "login"), envItems.Draw(t, "env")
		c.APIPort = rapid.Uint16Min(1).Draw(t, "API port")
		for _, ip := range rapid.SliceOfNDistinct(rapid.Custom(drawIP), 0, 8, rapid.ID).Draw(t, "addresses") {
			c.Hosts = append(c.Hosts, drawHost(t, c.Hosts[len(c.Hosts)-1], ip))
		}
		c.Storage, c.Databases = rapid.Ptr(rapid.Custom(drawStorage), true).Draw(t, "storage"), drawDatabases(t)
		checkRoundTrip(t, c)
		checkRoundTrip(t, c.WithoutSecrets())
	})
}

func TestAnyFlagValueReachesKubeadmsReaderUnchanged(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := anyText.Draw(t, "value")
		c := parse(t, withConfiguration+"apiServer: {extraArgs: {flag: "+strconv.QuoteToASCII(value)+"}}\n")
		var read kubeadmapi.ClusterConfiguration
		if err := yaml.UnmarshalStrict(c.Kubeadm.Cluster, &read); err != nil || read.APIServer.ExtraArgs[0].Value != value {
			t.Fatalf("got %q, %v", read.APIServer.ExtraArgs, err)
		}
		checkRoundTrip(t, c)
	})
}
